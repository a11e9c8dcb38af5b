"""Showing an agent's pane in the caller's terminal. It runs in the client."""

import os
import shlex
import subprocess
from collections.abc import Mapping

from ...model.errors import RefusedError
from ...model.open_agents import OpenAgent, TmuxPane
from ...model.records import short
from ...processes import ancestors
from ...text import one_line

PATIENCE_SECONDS = 5


def go_to(agent: OpenAgent, env: Mapping[str, str]) -> tuple[str, ...] | None:
    """Select the pane. Outside tmux, returns the command that attaches a terminal to it."""
    pane, pid = _checked_pane(agent)
    attach = ("tmux", "-S", pane.socket, "attach-session", "-t", pane.id)
    socket = env.get("TMUX", "").rsplit(",", 2)[0]
    if socket and os.path.realpath(socket) != os.path.realpath(pane.socket):
        raise RefusedError(
            f"Session {short(agent.session)} is open in another tmux server, as process {pid}.",
            f"Outside this tmux, run `{shlex.join(attach)}`.",
        )
    if not socket:
        return attach
    # With no client attached there is none to switch, and the pane is only made the current one.
    if _tmux(pane, "list-clients", env=env):
        _tmux(pane, "switch-client", "-t", pane.id, env=env)
    _tmux(pane, "select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id, env=env)
    return None


def _checked_pane(agent: OpenAgent) -> tuple[TmuxPane, int]:
    name = short(agent.session)
    if agent.pid is None:
        raise RefusedError(
            f"Session {name} has no terminal: it runs unattended.",
            f"`turntree permit {name}` answers it." if agent.waits_for else None,
        )
    if pane := agent.pane:
        above = ancestors(agent.pid)
        for line in _tmux(pane, "list-panes", "-aF", "#{pane_id} #{pane_pid}").splitlines():
            id, _, pid = line.partition(" ")
            if id == pane.id and int(pid) in above:
                return pane, agent.pid
    raise RefusedError(
        f"Session {name} is open outside tmux, as process {agent.pid}.",
        "Switch to its terminal yourself.",
    )


def _tmux(pane: TmuxPane, *words: str, env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            ["tmux", "-S", pane.socket, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=env,
            timeout=PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RefusedError(f"tmux could not be run: {error}.") from error
    if done.returncode:
        raise RefusedError(f"tmux could not go to pane {pane.id}: {one_line(done.stderr)}.")
    return done.stdout
