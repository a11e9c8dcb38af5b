"""Commands that say who wrote what."""

from collections.abc import Iterator

import click

from turntree.core.api import history
from turntree.core.model.blame import BlamedLine, Origin, Revision
from turntree.core.model.credit import who_changed, who_wrote, why_changed, why_written
from turntree.core.model.records import Status, short
from turntree.core.text import legible, legible_name

from . import output
from .arguments import ID, PATH
from .common import current_project
from .output import JsonCommand, clip, paint

WHY_WIDTH = 32
COLOURS = {Status.ADDED: "green", Status.REMOVED: "red", Status.RENAMED: "cyan"}

at_option = click.option(
    "--at", type=ID, metavar="ID", help="As of this checkpoint, rather than now."
)


@click.command(cls=JsonCommand)
@click.argument("path", type=PATH, metavar="FILE")
@at_option
@click.option(
    "-w", "--ignore-whitespace", is_flag=True, help="Look past changes that only alter whitespace."
)
def blame(path: str, at: str | None, ignore_whitespace: bool) -> None:
    """Show the step, agent and prompt behind each line.

    Follows renames. FILE is relative to the project's root. A `?` marks a line that someone
    else may have written at the same time.
    """
    project = current_project()
    lines = history.blame(project, path, project.load(at) if at else None, ignore_whitespace)
    output.result(lines, lambda: _annotated(lines))


@click.command("history", cls=JsonCommand)
@click.argument("path", type=PATH, metavar="FILE")
@at_option
def file_history(path: str, at: str | None) -> None:
    """List the changes to one file, even a deleted one.

    Follows renames. FILE is relative to the project's root.
    """
    project = current_project()
    revisions = history.file_history(project, path, project.load(at) if at else None)
    unchanged = ["It has not changed since recording began."]
    rows = [_row(revision) for revision in reversed(revisions)]
    output.result(revisions[::-1], lambda: output.table(rows) if rows else unchanged)


def _annotated(lines: list[BlamedLine]) -> Iterator[str]:
    digits = len(str(len(lines)))
    margins = [
        (
            paint(short(line.checkpoint or ""), "yellow"),
            paint(who_wrote(line), "cyan" if line.origin is Origin.AGENT else None),
            paint(clip(why_written(line)[: WHY_WIDTH * 4], WHY_WIDTH), dim=True),
            paint(f"{line.line:>{digits}}", dim=True),
        )
        for line in lines
    ]
    for margin, line in zip(output.table(margins), lines, strict=True):
        yield margin + "  " + legible(line.text.removesuffix("\r"))


def _row(revision: Revision) -> tuple[str, ...]:
    source = f" from {legible_name(revision.old_path)}" if revision.old_path else ""
    return (
        paint(short(revision.checkpoint), "yellow"),
        output.local_time(revision.created_at),
        paint(revision.status + source, COLOURS.get(revision.status)),
        who_changed(revision),
        clip(why_changed(revision), WHY_WIDTH * 2),
    )
