"""Asking after the daemon, and stopping it, without starting one."""

from contextlib import suppress

from ..errors import DaemonError
from ..home import Home
from .client import Client

ANSWER_SECONDS = 10
STOP_SECONDS = 120


def daemon_pid(home: Home) -> int | None:
    status = Client(home).ask("status", timeout=ANSWER_SECONDS)
    return status["pid"] if status else None


def stop_daemon(home: Home) -> int | None:
    """Wait until it has finished its work and gone. Returns the id that it had."""
    import psutil

    from .processes import identify

    status = Client(home).ask("stop", timeout=ANSWER_SECONDS)
    if status is None:
        return None
    pid: int = status["pid"]
    with suppress(psutil.NoSuchProcess):
        if not identify(psutil.Process(pid)).wait(STOP_SECONDS):
            raise DaemonError(f"The daemon (process {pid}) is still busy.", f"See {home.log}.")
    return pid
