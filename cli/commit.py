"""`commit`: git commits of what agents changed."""

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.model.records import short
from turntree.core.model.review import Commits
from turntree.core.text import legible, legible_name, one_line, plural, some

from . import output
from .arguments import SESSION
from .common import confirm, confirmation_options, current_project
from .output import JsonCommand, abridged, paint

_DIVIDER = re.compile(r"^# ---- Commit \d+ of .*\n?", re.M)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


@click.command(cls=JsonCommand)
@click.option("--session", type=SESSION, help="Only this session's changes.")
@click.option("--accepted", is_flag=True, help="Only the changes that you have accepted.")
@click.option("--by-turn", is_flag=True, help="One commit for each turn.")
@click.option("--with-mine", is_flag=True, help="Also your own edits, where they overlap.")
@click.option("-m", "--message", metavar="TEXT", help="Use this message, and not the prompts.")
@click.option("-e", "--edit", is_flag=True, help="Edit the messages in $EDITOR.")
@click.option("--force", is_flag=True, help="Go ahead despite a working agent.")
@confirmation_options
def commit(edit: bool, dry_run: bool, yes: bool, **choices: Any) -> None:
    """Commit agents' changes, and nothing else.

    It runs your own git, with your hooks and signing, and changes no file. Your own edits stay
    uncommitted, and what you have staged stays staged. `turntree undo` takes the commits back.
    """
    from turntree.core.api import commit as api  # pygit2 is slow to import

    run = partial(api.commit, current_project(), on_output=_show_output, **choices)
    if dry_run or (yes and not edit):
        result = run(dry_run=dry_run)
        return output.result(result, lambda: describe(result))
    preview = run(dry_run=True)
    if not yes:
        confirm(lambda: describe(preview), "Edit the messages?" if edit else "Go ahead?")
    edited = _edit(preview) if edit else None
    try:
        drafts = [each.message for each in preview.commits]
        messages = drafts if edited is None else _DIVIDER.split(edited)[1:] or [edited]
        done = run(messages=messages, previewed=preview.previewed)
    except TurntreeError:
        if edited and edited.strip():
            output.warn(f"What you wrote is in {_keep(edited)}.")
        raise
    return output.result(done, lambda: describe(done, None if yes else preview))


def describe(result: Commits, shown: Commits | None = None) -> Iterator[str]:
    """Leaves out what has been `shown` already."""
    count = plural(len(result.commits), "commit")
    place = legible_name(result.branch) if result.branch else "a detached HEAD"
    if result.dry_run:
        yield paint(f"Make {count} on {place}", bold=True)
    for each in result.commits:
        id = f"{paint(short(each.id), 'yellow')} " if each.id else ""
        counts = f"{paint(f'+{each.added}', 'green')} {paint(f'-{each.removed}', 'red')}"
        yield f"{id or '  '}{one_line(each.subject)}  {counts}"
        if result.dry_run:
            body = legible(each.message.partition("\n")[2].strip("\n")).splitlines()
            yield from (paint(f"    | {line}".rstrip(), dim=True) for line in body)
        if not shown:
            yield from abridged([f"    {legible_name(path)}" for path in each.paths])
    if result.uncommitted and not shown:
        yield f"Agents' changes stay uncommitted in {some(result.uncommitted)}."
    for warning in result.warnings:
        if not (shown and warning in shown.warnings):
            yield paint(one_line(warning), "yellow")
    if not result.dry_run:
        yield f"Made {count} on {place}. `turntree undo` takes that back, and leaves the files."


def _edit(preview: Commits) -> str:
    total = len(preview.commits)
    parts = (
        f"# ---- Commit {number} of {total}: {some(each.paths)}\n{each.message}\n"
        for number, each in enumerate(preview.commits, 1)
    )
    try:
        with output.stdout_to_stderr():
            return click.edit("\n".join(parts), require_save=False) or ""
    except click.ClickException as error:
        raise RefusedError(
            f"Nothing was committed. {error.message}.", "Set $VISUAL or $EDITOR to your editor."
        ) from error
    except UnicodeError as error:
        raise RefusedError("Nothing was committed, as a message is not UTF-8.") from error


def _keep(text: str) -> str:
    with tempfile.NamedTemporaryFile(prefix="turntree-", suffix=".txt", delete=False) as file:
        file.write(text.encode())
    return file.name


def _show_output(line: str) -> None:
    output.say(legible(_COLOUR.sub("", line).rstrip("\r").rpartition("\r")[2]))
