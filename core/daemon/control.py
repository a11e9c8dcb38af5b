"""Asking after the daemon, and stopping it, without starting one."""

from contextlib import suppress

from ..errors import DaemonError
from ..home import Home
from .client import Client

ANSWER_SECONDS = 10
STOP_SECONDS = 120


def daemon_pid(home: Home) -> int | None:
    return _ask_for_pid(home, "status")


def stop_daemon(home: Home) -> int | None:
    """Wait until it has finished its work and gone. Returns the id that it had."""
    import psutil

    from .processes import identify

    pid = _ask_for_pid(home, "stop")
    if pid is None:
        return None
    with suppress(psutil.NoSuchProcess):
        if not identify(psutil.Process(pid)).wait(STOP_SECONDS):
            raise DaemonError(f"The daemon (process {pid}) is still busy.", f"See {home.log}.")
    return pid


def _ask_for_pid(home: Home, method: str) -> int | None:
    status = Client(home).ask(method, timeout=ANSWER_SECONDS)
    return status["pid"] if status else None
