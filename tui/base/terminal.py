"""Running another program in the app's terminal."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from textual.app import App, SuspendNotSupported

from turntree.core.model.errors import RefusedError
from turntree.core.text import legible


def run_in_terminal(
    app: App[Any], command: Sequence[str], folder: Path, note: str = "", capture: bool = False
) -> CompletedProcess[bytes]:
    """Suspend the app, run the command, and come back. `capture` keeps its standard output."""
    # Ctrl-C belongs to the program. Unlike SIG_IGN, a handler is not inherited.
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with app.suspend():
            return _run(command, folder, note, capture)
    except SuspendNotSupported as error:
        raise RefusedError("This terminal cannot be handed to another program.") from error
    finally:
        signal.signal(signal.SIGINT, interrupt)


def _run(command: Sequence[str], folder: Path, note: str, capture: bool) -> CompletedProcess[bytes]:
    if note:
        sys.stdout.write(f"{legible(note)}\n")
        sys.stdout.flush()
    try:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE if capture else None)
        failure = f"It ended with status {done.returncode}." if 0 < done.returncode < 128 else None
    except OSError as error:
        done = CompletedProcess(command, 127)
        failure = f"It could not be started: {legible(str(error))}."
    if failure:  # the app would cover whatever the program said
        sys.stdout.write(f"\n{failure} Press Enter to go back to turntree. ")
        sys.stdout.flush()
        sys.stdin.readline()
    return done
