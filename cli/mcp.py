"""The `mcp` command."""

from pathlib import Path

import click


@click.command()
def mcp() -> None:
    """Serve the timeline to a model, over MCP.

    The model can take a checkpoint, list, diff and search. It cannot restore. To add it:

        claude mcp add turntree -- turntree mcp
    """
    from turntree.core.api.mcp import serve

    serve(Path.cwd())
