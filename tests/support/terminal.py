"""A program in a real pseudo-terminal, and the screen that it has drawn."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

import pyte


class Terminal:
    """Wait through its own methods, which read: a program blocks once its output is not taken."""

    def __init__(self, command, size=(80, 24), **popen):
        self._master, slave = pty.openpty()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._parsed = 0
        self.output = bytearray()
        self.resize(*size)
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **popen,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def send(self, keys):
        os.write(self._master, keys.encode())

    @property
    def modes(self):
        return termios.tcgetattr(self._master)

    def resize(self, columns, rows):
        self._parse()
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, timeout):
        """The next output, or nothing if none comes in time."""
        if not select.select([self._master], [], [], timeout)[0]:
            return b""
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:  # the program has gone
            time.sleep(min(timeout, 0.01))
            return b""
        self.output += data
        return data

    def drain(self, quiet):
        """All output until there has been none for `quiet` seconds."""
        return b"".join(iter(lambda: self.read(quiet), b""))

    def _parse(self):
        self._stream.feed(bytes(self.output[self._parsed :]))
        self._parsed = len(self.output)

    @property
    def text(self):
        self._parse()
        return "\n".join(self._screen.display)

    @property
    def bells(self):
        """How often it has rung. The same byte also ends an OSC sequence."""
        return re.sub(rb"\x1b\][^\x1b\a]*\a", b"", self.output).count(b"\a")

    def wait_until(self, condition, what, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.text}"
            self.read(0.02)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text, repr(text))

    def wait_for_output(self, *pieces):
        """For what does not stay on the screen: each piece has been written, in this order."""
        pattern = re.compile(".*".join(map(re.escape, pieces)).encode(), re.DOTALL)
        self.wait_until(lambda: pattern.search(self.output), repr(pieces))

    def wait_for_exit(self):
        self.wait_until(lambda: self.process.poll() is not None, "the program to end")
        return self.process.returncode
