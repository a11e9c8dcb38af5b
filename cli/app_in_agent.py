"""The hidden command with which an agent opens the app, in its own terminal or in a popup."""

import os

import click

from turntree.core.api import Project

from .common import require_terminal


@click.command("app-in-agent", hidden=True)
@click.option("--agent", required=True)
@click.option("--session")
@click.option("--review", is_flag=True)
def app_in_agent(agent: str, session: str | None, review: bool) -> None:
    """Open the app on the agent's session. Leaving it returns to the agent."""
    require_terminal()
    for name in ("COLUMNS", "LINES"):  # they would override the terminal's present size
        os.environ.pop(name, None)
    from turntree.tui.base.app import Caller
    from turntree.tui.shell.app import run

    project = Project()
    run(project, review=review, caller=Caller(agent, session and project.session(session).id))
