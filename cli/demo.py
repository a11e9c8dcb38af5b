"""The `demo` command, and the scripted agent that it records."""

import os
import sys
import tempfile
from pathlib import Path

import click

from turntree.core.api.daemon import stop_daemon
from turntree.core.model.home import Home
from turntree.core.text import legible_name, one_line

from . import output
from .common import open_app, require_terminal
from .output import JsonCommand, paint


@click.command(cls=JsonCommand)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Create the demo in DIR and your own store, to try commands on. Skips the app.",
)
def demo(keep: Path | None) -> None:
    """Try the app on a scratch project. Needs no agent, key or network."""
    from turntree.core.api.demo import TROUBLE, build_demo

    if keep:
        root = str(build_demo(keep.resolve(), Home.default()))
        output.result({"root": root}, lambda: [legible_name(root)])
        return
    require_terminal()
    output.say("Recording a scripted agent at work...")
    with tempfile.TemporaryDirectory(prefix="turntree-demo-") as scratch:
        # The variable also sends commands run from within the app to the scratch store.
        os.environ["TURNTREE_HOME"] = f"{scratch}/data"
        try:
            open_app(build_demo(Path(scratch).resolve(), Home.default()), TROUBLE)
        finally:
            stop_daemon(Home.default())


@click.command(hidden=True)
@click.option("--resume", metavar="ID")
def scripted(resume: str | None) -> None:
    """Stand in for an agent when a conversation of the demo is resumed."""
    from turntree.core.api.demo import LAST_PROMPT, ScriptedAgent, last_turn

    with ScriptedAgent(Path.cwd(), Home.default(), resume=resume) as agent:
        click.echo(paint("A scripted agent stands in for yours here. It remembers:", bold=True))
        for prompt in agent.prompts() or ["(nothing)"]:
            click.echo(f"  > {one_line(prompt)}")
        click.echo(f"\nIts next prompt is: {LAST_PROMPT}")
        last_turn(agent)
    if sys.stdin.isatty():
        click.echo("Done. Press Enter to see that turn in the tree.")
        sys.stdin.readline()
