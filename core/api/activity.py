"""Which agents are open, who needs the user, and the way to their terminals."""

import os

from ..db import activity
from ..model.errors import RefusedError
from ..model.open_agents import OpenAgent
from ..model.records import short
from .access import Connected, access


def open_agents(project: Connected) -> list[OpenAgent]:
    """Those of every project, the longest wait first. It neither waits for nor starts a daemon."""
    return activity.open_agents(access(project).reader)


def go_to_pane(project: Connected, session: str) -> tuple[str, ...] | None:
    """Show the tmux pane of a session's agent, or raise `RefusedError` with the reason.

    Outside tmux, it returns a command to run in the caller's terminal, which attaches to the pane.
    """
    id = access(project).session(session).id
    for agent in activity.open_agents(access(project).reader, id):
        return go_to_agent(agent)
    raise RefusedError(
        f"No agent has session {short(id)} open.", f"`turntree open {short(id)}` starts one."
    )


def go_to_agent(agent: OpenAgent) -> tuple[str, ...] | None:
    """Like `go_to_pane`, whichever session the agent's process has open by now."""
    from ..features.panes.tmux import go_to

    return go_to(agent, os.environ)
