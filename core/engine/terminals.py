"""A full-screen program's terminal: detecting when it is silent, and resetting it."""

import os
import subprocess
import sys
import termios
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import psutil

from ..processes import Process

_KEYS_OFF = "\x1b[<u"  # each screen has its own stack of keyboard modes
_MODES_OFF = "\x1b[?1000;1002;1003;1004;1006;1007;2004l"  # mouse, focus and paste reports
_RESET = f"{_KEYS_OFF}\x1b[?1049l{_KEYS_OFF}{_MODES_OFF}\x1b[0m\x1b[?25h\r\n".encode()
MTIME_STEP_SECONDS = 8  # Linux updates a terminal's mtime only this often
SILENT_SECONDS = 2


def silent_since(program: Process) -> datetime | None:
    """When the program's terminal was last written to, at the latest. None if that is recent."""
    with suppress(psutil.Error, OSError):
        if device := _device(program):
            written = os.stat(device).st_mtime + MTIME_STEP_SECONDS
            if time.time() > written + SILENT_SECONDS:
                return datetime.fromtimestamp(written, UTC)
    return None


def is_full_screen(program: Process) -> bool:
    """Whether the program's terminal is in raw mode, as for an interactive screen."""
    with suppress(psutil.Error, OSError, termios.error):  # the program or its terminal is gone
        if device := _device(program):
            with open(os.open(device, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb") as terminal:
                return not termios.tcgetattr(terminal)[3] & termios.ISIG
    return False


def reset_terminal(program: Process) -> None:
    """Reset the terminal, leaving the program suspended. Call before it exits to its shell."""
    with suppress(psutil.Error, OSError, termios.error):  # the program or its terminal is gone
        process = psutil.Process(program.pid)
        if not (program.alive() and (device := _device(program))):
            return
        with open(os.open(device, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb", 0) as terminal:
            modes = termios.tcgetattr(terminal)
            if not modes[3] & termios.ISIG:  # a shell's line editor leaves this on
                process.suspend()
                modes[0] |= termios.ICRNL | termios.IXON
                modes[1] |= termios.OPOST
                modes[3] |= termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN
                termios.tcsetattr(terminal, termios.TCSANOW, modes)
                terminal.write(_RESET)


def _device(program: Process) -> str | None:
    # psutil lists the terminals once, and would miss one that was opened later.
    if sys.platform == "darwin":
        return _controlling_terminal(program)
    with suppress(OSError):
        if (output := os.readlink(f"/proc/{program.pid}/fd/1")).startswith("/dev/pts/"):
            return output
    return psutil.Process(program.pid).terminal()


@lru_cache
def _controlling_terminal(program: Process) -> str | None:
    asking = ["/bin/ps", "-o", "tty=", "-p", str(program.pid)]
    name = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True).stdout.strip()
    return f"/dev/{os.fsdecode(name)}" if name.strip(b"?") else None
