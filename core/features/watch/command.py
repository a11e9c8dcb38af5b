"""Recording any command as a session."""

import errno
import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from ...lifecycle.run import RunEvent
from ...model.errors import NotFoundError, RefusedError, TurntreeError
from ...model.reports import OnProgress
from ..access import Access
from ..context.requests import StoreContexts, TakePeriodicCheckpoint
from ..doctor.requests import TakeLaunchNotice
from .requests import BeginWatch, EndWatch

KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
BAD_SCRIPT: dict[int | None, str] = {
    errno.ENOEXEC: "it has no #! line, and is not a program for this machine",
    errno.ENOENT: "the interpreter that it names is missing, or its #! line ends in CRLF",
}


@dataclass
class Watched:
    session: str
    status: int = 0
    """The command's exit status, or minus the signal that ended it."""
    problems: list[str] = field(default_factory=list)
    """Why checkpoints were missed. Shown only at the end, as the command owns the screen."""


def watch(
    access: Access,
    command: Sequence[str],
    every: float | None = None,
    session: str | None = None,
    progress: OnProgress | None = None,
    warn: Callable[[str], None] | None = None,
) -> Watched:
    """Run a command on this process's own streams. Call it from the main thread."""
    if shutil.which(command[0]) is None:
        if os.path.isfile(command[0]):
            named = shlex.quote(command[0] if "/" in command[0] else f"./{command[0]}")
            steps = f"chmod +x {named}, and then " * (not os.access(command[0], os.X_OK))
            cause = "is not executable" if steps else "is not on PATH"
            raise RefusedError(f"{command[0]} {cause}.", f"Use: {steps}turntree watch -- {named}")
        raise NotFoundError(
            f"There is no program '{command[0]}' that can be run.",
            "For pipes and other shell syntax, use: turntree watch -- sh -c '...'",
        )
    interval = every or access.config.periodic.every_seconds
    session_id = None if session is None else access.session(session).id
    begin = BeginWatch(shlex.join(command), os.getpid(), session_id, os.getcwd())
    begun = access.call(begin, progress)
    access.call(StoreContexts())  # the start is measured before the command changes anything
    if warn:
        for line in access.call(TakeLaunchNotice()):
            warn(line)
    watched, finished = Watched(begun.id), threading.Event()

    def record(request: EndWatch | TakePeriodicCheckpoint) -> None:
        try:
            access.call(request)
            access.call(StoreContexts())
        except TurntreeError as error:
            watched.problems.append(f"A checkpoint was missed. {error.message}")

    def take_checkpoints() -> None:
        while not finished.wait(interval):
            record(TakePeriodicCheckpoint(begun.id))

    marked = os.environ | {"TURNTREE_SESSION": begun.id}  # lets `cancel` find detached processes
    timer = threading.Thread(target=take_checkpoints, daemon=True)
    with _SignalRelay() as relay:
        try:
            child = subprocess.Popen(command, close_fds=False, env=marked)
        except OSError as error:
            cause = f"{command[0]} cannot be run: {BAD_SCRIPT.get(error.errno, error.strerror)}."
            record(EndWatch(begun.id, RunEvent.FAIL, cause))
            raise RefusedError(cause) from error
        relay.pass_to(child)
        timer.start()
        watched.status = child.wait()
        finished.set()
        timer.join()
        record(EndWatch(begun.id, *_outcome(watched.status)))
    return watched


def _outcome(status: int) -> tuple[RunEvent, str | None]:
    if status == 0:
        return RunEvent.COMPLETE, None
    if -status in STOP_SIGNALS or status - 128 in STOP_SIGNALS:
        return RunEvent.CANCEL, None
    ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
    return RunEvent.FAIL, f"The command {ending}."


class _SignalRelay:
    """Forwards signals to the command. Installed before it starts, so none kills the watcher."""

    def __enter__(self) -> Self:
        self._child: subprocess.Popen[bytes] | None = None
        self._early: set[int] = set()
        numbers = {*KEYBOARD_SIGNALS, *STOP_SIGNALS}
        # Ignored signals, as under nohup, must stay ignored so that the command inherits that.
        handled = [n for n in numbers if signal.getsignal(n) is not signal.SIG_IGN]
        self._previous = {n: signal.signal(n, self._relay) for n in handled}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def pass_to(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        for number in self._early:
            child.send_signal(number)

    def _relay(self, number: int, _: object) -> None:
        if self._child is None:
            self._early.add(number)
        # The terminal has already sent Ctrl-C to the command, which may count a second one.
        elif number not in KEYBOARD_SIGNALS or not _in_foreground():
            self._child.send_signal(number)


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
