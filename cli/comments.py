"""The `review` commands for comments: adding, listing, resolving and sending them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import click

from turntree.core.api import Project, RefusedError
from turntree.core.api.access import access
from turntree.core.model.records import short
from turntree.core.model.review import Comment
from turntree.core.text import legible, legible_name, plural

from . import output
from .arguments import PATH, SESSION
from .common import current_project
from .output import JsonCommand, paint
from .send import PromptCommand, send_and_report, send_options

_LINES = re.compile(r"(.+):(-?[0-9]{1,18})(?:-([0-9]{1,18}))?", re.DOTALL)
_SIGNS = {"+": "green", "-": "red"}


@click.command(cls=PromptCommand)
@click.argument("place", type=PATH, metavar="PATH[:LINE[-LINE]]")
@click.argument("text")
def comment(place: str, text: str) -> None:
    """Comment on a line, a range of lines, or a whole file.

    The comment follows its lines, and is kept until you resolve it.
    """
    project = current_project()
    path, first, last = _split(project, place)
    added = project.comment(path, text, line=first, last_line=last)
    words = f"Added comment {paint(short(added.id), 'yellow')} on {_place_of(added)}."
    output.result(added, lambda: [f"{words} `turntree review send` sends it."])


@click.command(cls=JsonCommand)
def comments() -> None:
    """List the comments, with what the agent changed for each."""
    found = current_project().comments()
    output.result(found, lambda: describe(found) if found else ["There are no comments."])


@click.command(cls=JsonCommand)
@click.argument("ids", metavar="[ID]...", nargs=-1)
def resolve(ids: tuple[str, ...]) -> None:
    """Delete these comments, or else all that have been sent."""
    project = current_project()
    resolved = project.resolve_comments(ids or None)
    left = plural(len(project.comments()), "comment")
    output.result(resolved, lambda: [f"Resolved {plural(len(resolved), 'comment')}. {left} left."])


@click.command(cls=JsonCommand)
@click.option("--print", "only_print", is_flag=True, help="Print the prompt, and send nothing.")
@click.option("-s", "--session", type=SESSION, metavar="S", help="Send them to this session.")
@send_options
def send(only_print: bool, session: str | None, **flags: Any) -> None:
    """Give the unsent comments to the agent, as one prompt.

    They go to the session that most of them are about. If your own agent has it open, they are
    submitted there, or else go with your next prompt. Otherwise this runs a turn, as
    `turntree send` does.
    """
    from turntree.core.api import comments as api

    project, parent = current_project(), click.get_current_context().parent
    session = session if session is not None or not parent else parent.params.get("session")
    if only_print:
        prompt = api.prompt(project, session)
        return output.result({"prompt": prompt}, lambda: [legible(prompt)])
    if not (output.wants_json() or flags["agent"]):
        output.say(paint(api.destination(project, session), dim=True))
    return send_and_report(project, partial(api.send, project, session), **flags)


COMMANDS = (comment, comments, resolve, send)


def describe(found: Sequence[Comment]) -> Iterator[str]:
    for each in found:
        state = "waiting" if each.waiting else "sent" if each.sent else "not sent"
        notes = paint(state + ", now gone" * each.gone, dim=True)
        yield f"{paint(short(each.id), 'yellow')} {paint(_place_of(each), bold=True)}  {notes}"
        yield from (f"    {line}" for line in legible(each.text).split("\n"))
        for line in legible(each.answer).split("\n") if each.answer else ():
            yield f"      {paint(line, _SIGNS.get(line[:1]), dim=line[:1] not in _SIGNS)}"


def _place_of(found: Comment) -> str:
    lines = "-".join(dict.fromkeys(str(each) for each in (found.line, found.last_line) if each))
    return legible_name(found.path) + f":{lines}" * bool(lines)


def _split(project: Project, place: str) -> tuple[str, int | None, int | None]:
    """A file whose own name ends in `:12` is taken whole, unless the shorter name exists too."""

    def exists(path: str) -> bool:
        return os.path.lexists(project.root / access(project).relative(path))

    found = _LINES.fullmatch(place)
    if found and (exists(found[1]) or not exists(place)):
        return found[1], int(found[2]), int(found[3] or found[2])
    path, colon, rest = place.rpartition(":")
    if colon and path and not exists(place) and exists(path):
        raise RefusedError(f"'{legible_name(rest)}' is not a line, or a range such as 3-7.")
    return place, None, None
