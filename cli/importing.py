"""The `import` command."""

from collections.abc import Iterator
from pathlib import Path

import click

from turntree.core.model.errors import RefusedError
from turntree.core.model.reports import Imported
from turntree.core.text import plural

from . import output
from .common import current_project
from .output import list_skipped
from .sharing import describe_received


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@output.json_option
def import_(paths: tuple[Path, ...]) -> None:
    """Bring in agents' existing transcripts, or a bundle.

    With no PATH, it reads the usual folders of Claude Code, Codex and Gemini CLI, and puts each
    session in the project where it ran. The originals are not changed, and running it
    again adds only what is new. A bundle goes into this folder's project.
    """
    from turntree.core.api import importing, sharing

    project = current_project()
    if any(path.is_file() and sharing.is_bundle(path) for path in paths):
        if len(paths) > 1:
            raise click.UsageError("Import a bundle by itself.")
        received = sharing.import_bundle(project, paths[0])
        report = output.fields(received, skipped=[])
        return output.result(report, lambda: [describe_received(received)])
    with output.progress() as progress:
        done = importing.import_transcripts(project, paths, progress)
    if len(paths) == 1 and paths[0].is_file() and done.skipped:
        raise RefusedError(f"{paths[0]} cannot be imported: {done.skipped[0].reason}.")
    if done.damaged:
        output.warn(f"{plural(done.damaged, 'damaged record')} could not be read; the rest was.")
    return output.result(done, lambda: _describe(done))


def _describe(done: Imported) -> Iterator[str]:
    if done.sessions:
        count = plural(len(done.sessions), "session")
        yield f"Imported {count}. `turntree sessions --all` lists them."
        yield "They have conversations, costs and recorded edits, but no file checkpoints."
    else:
        yield "Nothing new." if done.unchanged else "No transcripts were found."
    yield from list_skipped("Skipped", done.skipped)
