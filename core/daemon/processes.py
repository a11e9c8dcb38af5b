"""Telling whether an agent's process is still there."""

import time
from typing import NamedTuple

import psutil

from .. import hook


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
    """The process that ran a hook, past the shell that it used for that."""
    try:
        process: psutil.Process | None = psutil.Process(hook_parent)
        while process and _is_hook_shell(process):
            process = process.parent()
        return identify(process) if process else None
    except psutil.Error:
        return None


def _is_hook_shell(process: psutil.Process) -> bool:
    words = process.cmdline()
    return len(words) > 2 and words[-2].endswith("c") and hook.__file__ in words[-1]


def _started(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()
