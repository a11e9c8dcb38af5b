"""Running a program in a tmux popup, over the agent that this process was started by."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from turntree.core.api.inside import app_environment

OLDEST_TMUX = (3, 2)
TMUX_SECONDS = 5


def open_popup(command: Sequence[str]) -> bool:
    """False if there is no tmux that can show one. It does not wait for the popup to close."""
    pane = os.environ.get("TMUX_PANE")
    if not (pane and os.environ.get("TMUX") and (client := _client_showing(pane))):
        return False
    # A popup gets the environment of tmux's server, and not the agent's.
    settings = (f"{name}={value}" for name, value in app_environment().items())
    line = shlex.join(("env", *settings, *command))
    subprocess.Popen(
        ["tmux", "display-popup", "-EE", "-c", client, "-t", pane, "-w100%", "-h100%", line],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    return True


def _client_showing(pane: str) -> str | None:
    """The terminal that was last typed in, of those attached to the pane's session."""
    fields = "#{client_activity} #{client_control_mode} #{version} #{client_name}"
    try:
        listed = subprocess.run(
            ["tmux", "list-clients", "-t", pane, "-F", fields],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TMUX_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    clients = [line.split(" ", 3) for line in os.fsdecode(listed.stdout).splitlines()]
    if not clients:
        return None
    _, is_control_mode, version, name = max(clients)
    release = tuple(map(int, re.findall(r"\d+", version))) or OLDEST_TMUX
    # In control mode, as under iTerm2, tmux draws no popup.
    return name if release >= OLDEST_TMUX and is_control_mode != "1" else None
