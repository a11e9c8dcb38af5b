"""Finding the daemon, and stopping it, without starting one."""

from contextlib import suppress

from ..model.errors import DaemonError
from ..model.home import Home
from .client import Client
from .requests import Status, Stop

ANSWER_SECONDS = 10
STOP_SECONDS = 120


def daemon_pid(home: Home) -> int | None:
    running = Client(home).ask(Status(), timeout=ANSWER_SECONDS)
    return running.pid if running else None


def stop_daemon(home: Home) -> int | None:
    """Wait until it has finished its work and gone. Returns the id that it had."""
    import psutil

    from ..processes import identify

    if (stopping := Client(home).ask(Stop(), timeout=ANSWER_SECONDS)) is None:
        return None
    pid = stopping.pid
    with suppress(psutil.NoSuchProcess):
        if not identify(psutil.Process(pid)).wait(STOP_SECONDS):
            raise DaemonError(f"The daemon (process {pid}) is still busy.", f"See {home.log}.")
    return pid
