"""The `diff` command."""

import sys
from collections.abc import Iterable, Iterator

import click

from turntree.core.api import Diff, history, timeline
from turntree.core.model.errors import RefusedError
from turntree.core.model.records import short
from turntree.core.model.remarks import remarks as remarks_for
from turntree.core.text import legible, legible_name, one_line

from . import output, remarks
from .arguments import ID
from .common import current_project
from .output import JsonCommand, list_skipped, paint

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(cls=JsonCommand)
@click.argument("old", type=ID, metavar="A")
@click.argument("new", type=ID, metavar="[B]", required=False)
@click.option("--names", is_flag=True, help="List the files, not their changes.")
def diff(old: str, new: str | None, names: bool) -> None:
    """Show what changed from A to B, or to the files now.

    When piped, the output is a patch that `git apply` takes. A and B may both be of another
    project, even one whose folder is gone. Destroyed guarded files and events in git are listed on
    standard error. A session alone stands for its first checkpoint and its last.
    """
    from turntree.core.api import files

    here = current_project()
    project = timeline.holding(here, old)
    if new is None and (session := history.session_named(here, old)):
        last = project.load(old)
        old = next(each.id for each in project.log(session.id) if each.project == last.project)
        new = last.id
        output.warn(f"Session {short(session.id)} went from {short(old)} to {short(new)}.")
    if new and timeline.holding(here, new).root == here.root:  # `@` and branches mean this project
        project = here
    if new is None and project.root != here.root:
        place = timeline.folder_of(project, project.load(old))
        shown = legible_name(place.directory)
        if place.gone:
            raise RefusedError(f"{shown} is gone.", "Name a second checkpoint to compare it with.")
        output.warn(f"Comparing with the files in {shown}, where that was recorded.")
    with output.progress() as progress:
        changes, losses, git_events = files.differences(project, old, new, progress)
    summary = files.summarise(changes)
    beyond = remarks.listed("Outside the recorded files", remarks_for(losses, git_events))
    if names or output.wants_json():
        more = {"losses": losses, "git_events": git_events} if beyond else {}
        output.result(output.fields(summary, **more), lambda: _names(summary))
        for line in () if output.wants_json() else beyond:
            output.say(line)
        return
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(files.patch(project, changes))
        sys.stdout.buffer.flush()
    elif changes:
        click.echo_via_pager(coloured(files.patch(project, changes)))
    elif not beyond:
        output.say("No changes.")
    for line in (*list_skipped("Not covered", summary.skipped), *beyond):
        output.say(line)


def _names(summary: Diff) -> Iterator[str]:
    for mark, paths in (("A", summary.added), ("M", summary.modified), ("D", summary.removed)):
        yield from (f"{mark} {legible_name(path)}" for path in paths)
    yield from (f"R {legible_name(r.old)} -> {legible_name(r.new)}" for r in summary.renamed)
    yield from (f"S {legible_name(s.path)} ({one_line(s.reason)})" for s in summary.skipped)


def coloured(pieces: Iterable[bytes]) -> Iterator[str]:
    for piece in pieces:
        text, binary, _ = piece.partition(b"\nGIT binary patch\n")
        in_header = True
        for line in legible(text.decode(errors="surrogateescape")).rstrip("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            yield (paint(line, bold=True) if in_header else paint(line, COLOURS.get(line[:1])))
            yield "\n"
        if binary:
            yield "Binary file\n"
