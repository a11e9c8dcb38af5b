"""Putting a terminal right for a full-screen program that will die without doing so."""

import os
import termios
from contextlib import suppress

import psutil

from ..processes import Process

_KEYS_OFF = "\x1b[<u"  # each screen has its own stack of keyboard modes
_MODES_OFF = "\x1b[?1000;1002;1003;1004;1006;1007;2004l"  # mouse, focus and paste reports
_RESET = f"{_KEYS_OFF}\x1b[?1049l{_KEYS_OFF}{_MODES_OFF}\x1b[0m\x1b[?25h\r\n".encode()


def hand_back(program: Process) -> None:
    """Do it before the program ends, as its shell then takes over. The program is left stopped."""
    with suppress(psutil.Error, OSError, termios.error):  # it or its terminal has gone
        process = psutil.Process(program.pid)
        if not (program.alive() and (device := process.terminal())):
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
