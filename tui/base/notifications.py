"""The bell and desktop notifications, as escape sequences, which also work over SSH."""

import os
import subprocess
from contextlib import suppress

from turntree.core.text import one_line

BELL, ESCAPE, END = "\a", "\x1b", "\x1b\\"
TMUX_SECONDS = 2

SEQUENCE_BY_TERMINAL = {
    "kitty": "osc99",
    "ghostty": "osc777",
    "wezterm": "osc777",
    "foot": "osc777",
    "iterm": "osc9",
}
NAMING_VARIABLES = ("TERM", "TERM_PROGRAM", "LC_TERMINAL")
"""SSH passes on the first, and usually the last."""


def notification(method: str, title: str, words: str) -> str:
    """What to write to the terminal, for a value of `app.notify`. It may ask tmux, and block."""
    in_tmux = bool(os.environ.get("TMUX"))
    if method == "auto":
        names = _tmux_client() if in_tmux else ""
        names = (names or " ".join(os.environ.get(each, "") for each in NAMING_VARIABLES)).lower()
        method = next((way for name, way in SEQUENCE_BY_TERMINAL.items() if name in names), "bell")
    sequences = _sequences(method, _field(title), _field(words))
    return BELL + "".join(map(_through_tmux, sequences) if in_tmux else sequences)


def _field(text: str) -> str:
    """Text that can neither end the sequence nor start another of its fields."""
    return one_line(text).replace(";", ",")


def _sequences(method: str, title: str, words: str) -> list[str]:
    bodies = {
        "osc9": [f"9;turntree: {title}: {words}"],  # a leading number would be a subcommand
        "osc777": [f"777;notify;{title};{words}"],
        "osc99": [f"99;i={(id := os.urandom(4).hex())}:d=0;{title}", f"99;i={id}:p=body;{words}"],
    }
    return [f"{ESCAPE}]{body}{END}" for body in bodies.get(method, ())]


def _through_tmux(sequence: str) -> str:
    return f"{ESCAPE}Ptmux;{sequence.replace(ESCAPE, ESCAPE * 2)}{END}"


def _tmux_client() -> str:
    """The names of the terminal that is attached now. The environment has those of the first."""
    with suppress(OSError, subprocess.TimeoutExpired):  # the bell still rings
        return subprocess.run(
            ["tmux", "display-message", "-p", "#{client_termname} #{client_termtype}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TMUX_SECONDS,
        ).stdout.strip()
    return ""
