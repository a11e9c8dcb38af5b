"""Telling whether an agent's process is still there."""

import time
from datetime import datetime
from typing import NamedTuple

import psutil

from . import hook

CLOCK_TICK = 0.01


class Process(NamedTuple):
    pid: int
    started: float
    """Seconds after boot. With it, a process that reuses the id is not mistaken for this one."""

    def alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return abs(_started(process) - self.started) < 2 and process.status() != "zombie"
        except psutil.Error:
            return False

    def started_since(self, moment: float) -> bool:
        """A start is rounded down to a tick of the clock."""
        return self.started >= moment - CLOCK_TICK

    def wait(self, seconds: float) -> bool:
        """Whether it ended in time. psutil's own wait would sit out a zombie of another parent."""
        deadline = time.monotonic() + seconds
        while self.alive():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True


def identify(process: psutil.Process) -> Process:
    return Process(process.pid, _started(process))


def agent_behind(hook_parent: int) -> Process | None:
    """The process that ran a hook, past the shells and wrappers that it used for that."""
    try:
        process: psutil.Process | None = psutil.Process(hook_parent)
        while process and _only_runs_the_hook(process):
            process = process.parent()
        return identify(process) if process else None
    except psutil.Error:
        return None


def names_the_hook(process: psutil.Process) -> bool:
    return any(hook.__file__ in word for word in process.cmdline())


def _only_runs_the_hook(process: psutil.Process) -> bool:
    """An agent's own arguments can name the hook too, but inside its settings' JSON or TOML."""
    words = process.cmdline()[1:]
    return any(hook.__file__ in word and not word.rstrip().endswith(("}", "]")) for word in words)


def uptime() -> float:
    """Now, on the clock of `Process.started`. `boot_time` is only good to a second."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.time() - psutil.boot_time()


def uptime_at(moment: str) -> float:
    return uptime() - (time.time() - datetime.fromisoformat(moment).timestamp())


def _started(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()
