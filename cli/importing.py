"""The `import` command."""

from pathlib import Path

import click

from . import output
from .common import current_project
from .sharing import describe_received


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@output.json_option
def import_(path: Path) -> None:
    """Read a bundle into this folder's project."""
    from turntree.core.api.sharing import import_bundle

    received = import_bundle(current_project(), path)
    output.result(output.fields(received, skipped=[]), lambda: [describe_received(received)])
