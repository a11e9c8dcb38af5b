"""The `review` commands: seeing, accepting and rejecting what agents changed."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.model.review import Part, Review
from turntree.core.text import one_line, plural, some

from . import comments, output
from .arguments import PATH, SESSION
from .common import Function, current_project, open_app
from .diff import coloured
from .output import JsonCommand, paint
from .restore import change, change_options

session_option = click.option(
    "--session", type=SESSION, metavar="S", help="Only this session's changes."
)


def _selection(command: Function) -> Function:
    words = "The hunk with this id, or a prefix of it. Can be repeated."
    hunks = click.option("--hunk", "hunks", multiple=True, metavar="ID", help=words)
    paths = click.argument("paths", type=PATH, metavar="[PATH]...", nargs=-1)
    return paths(hunks(session_option(command)))


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@session_option
@output.json_option
@click.pass_context
def review(ctx: click.Context, session: str | None) -> None:
    """Review what agents changed and you have not accepted.

    At a terminal it opens the app. When piped, the output is a patch that `git apply -R` takes,
    with each hunk's id and prompt after its `@@`.
    """
    if ctx.invoked_subcommand:
        return
    project = current_project()
    session = _chosen_session(project, session)
    if sys.stdin.isatty() and sys.stdout.isatty() and not output.wants_json():
        open_app(Path(), session=session, review=True)
        return
    from turntree.core.api import review as api
    from turntree.core.api.review_patch import patch

    found = api.read(project, session)
    if not output.wants_json():
        pieces = patch(project, found, session)
        if sys.stdout.isatty():
            click.echo("".join(coloured(pieces)), nl=False)
        else:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
    _report(project, found, session, said=None if found.files else "")


@review.command(cls=JsonCommand)
@_selection
def accept(paths: tuple[str, ...], hunks: tuple[str, ...], session: str | None) -> None:
    """Mark these files and hunks, or everything, as reviewed. It changes no file."""
    from turntree.core.api import review as api

    project = current_project()
    session = _chosen_session(project, session)
    before = api.read(project, session)
    if before.hunks > len(before.rejecting) or paths or hunks:
        api.accept(project, paths, [Part(each) for each in hunks], session)
    left = api.current(project, session)
    count = before.hunks - left.hunks
    _report(project, left, session, f"Accepted {plural(count, 'hunk')}." if count else "")


@review.command(cls=JsonCommand)
@_selection
@click.option(
    "--uncertain", is_flag=True, help="Also take out changes that may be yours, not the agent's."
)
@change_options
def reject(
    paths: tuple[str, ...],
    hunks: tuple[str, ...],
    session: str | None,
    uncertain: bool,
    **flags: Any,
) -> None:
    """Take these files' and hunks' changes, or all unreviewed ones, out of the files.

    Your own edits stay, and the agent is told at its next prompt. While an agent is in a turn, the
    rejection waits for the turn's end, unless you give --force. `turntree undo` reverses it, or
    cancels it while it waits.
    """
    from turntree.core.api import reject as rejecting
    from turntree.core.api import review as api

    project = current_project()
    session, parts = _chosen_session(project, session), [Part(each) for each in hunks]
    api.read(project, session)
    change(partial(rejecting.reject, project, paths, parts, session, uncertain=uncertain), **flags)


for each in comments.COMMANDS:
    review.add_command(each)


def _chosen_session(project: Project, name: str | None) -> str | None:
    """The whole id of the session given to this command, or else to `review` before it."""
    parent = click.get_current_context().parent
    name = name if name is not None else parent.params.get("session") if parent else None
    return None if name is None else access(project).session(name).id


def _report(project: Project, found: Review, session: str | None, said: str | None) -> None:
    """With `said`, it also says how much is left."""
    from turntree.core.api.omissions import completed

    found = completed(project, found, session)
    output.result(found, tuple)
    for line in () if output.wants_json() else _remarks(found, said):
        output.say(line)


def _remarks(found: Review, said: str | None) -> Iterator[str]:
    if said is not None:
        left = f"{plural(found.hunks, 'hunk')} in {plural(len(found.files), 'file')} to review."
        nothing = "Nothing to review" + (" in the files recorded here." if found.warnings else ".")
        yield f"{said} {left if found.files else nothing}".lstrip()
    if found.rejecting:
        yield f"Rejected, and waiting for the agent's turn to end: {some(found.rejecting, 8)}."
    if found.comments:
        yield f"{plural(len(found.comments), 'comment')}, listed by `turntree review comments`."
    yield from (paint(one_line(each), "yellow") for each in found.warnings)
