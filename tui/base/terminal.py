"""Running another program in the app's terminal."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, TypeVar

from textual.app import App, SuspendNotSupported

from turntree.core.model.errors import RefusedError
from turntree.core.text import legible

from .threads import off_thread

Result = TypeVar("Result")


def run_in_terminal(
    app: App[Any], command: Sequence[str], folder: Path, note: str = "", capture: bool = False
) -> CompletedProcess[bytes]:
    """Suspend the app, run the command, and come back. `capture` keeps its standard output."""
    try:
        with _suspended(app):
            return _run(command, folder, note, capture)
    except SuspendNotSupported as error:
        raise RefusedError("This terminal cannot be handed to another program.") from error


async def call_in_terminal(
    app: App[Any], work: Callable[[Callable[[str], None]], Result], note: str
) -> Result:
    """Suspend the app for work that starts programs. It is given a function that prints a line.

    Where the app cannot be suspended, the work runs in the background and prints nothing.
    """
    with suppress(SuspendNotSupported), _suspended(app):
        _print(note)
        return work(_print)
    return await off_thread(work, lambda _: None)


@contextmanager
def _suspended(app: App[Any]) -> Iterator[None]:
    # Ctrl-C belongs to the program. Unlike SIG_IGN, a handler is not inherited.
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGINT, interrupt)
        # Textual takes the terminal back only if it sees no exception.
        suspension = app.suspend()
        suspension.__enter__()
        stack.callback(suspension.__exit__, None, None, None)
        yield


def _print(text: str) -> None:
    sys.stdout.write(legible(text) + "\n")
    sys.stdout.flush()


def _run(command: Sequence[str], folder: Path, note: str, capture: bool) -> CompletedProcess[bytes]:
    if note:
        _print(note)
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
