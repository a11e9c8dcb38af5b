"""Real daemons that are killed, or find the disk full, at a named stage of their work.

The launcher imports the daemon once and forks it for each start, so a test can afford many.
"""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from turntree.core import stages
from turntree.core.protocol.client import daemon_pid, stop_daemon

from .waiting import wait_for


class Traps:
    """`notes` is a folder on another disk, through which the test and the daemon talk."""

    def __init__(self, home, notes):
        self.home = home
        self._trap, self._reached = notes / "trap", notes / "reached"
        self._filler = home.path.parent / "filler"

    def __enter__(self):
        self.home.create()
        self._launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self.home.path, self._trap.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.free_disk()
        stop_daemon(self.home)
        self._launcher.communicate()

    def start(self):
        """Wait for the last daemon to end, and start the next."""
        self._launcher.stdin.write(b"\n")
        self._launcher.stdin.flush()
        pid = int(self._launcher.stdout.readline())
        wait_for(lambda: daemon_pid(self.home) == pid, "the daemon")

    def stages_of(self, work):
        """The first and the last time that `work` reaches each stage, as (name, count)."""
        with self.armed(None, None):
            work()
        names = self._reached.read_text().split()
        return [(name, n) for name in dict.fromkeys(names) for n in sorted({1, names.count(name)})]

    @contextmanager
    def armed(self, fault, stage):
        self._reached.write_text("")
        self._trap.write_text(json.dumps([fault, stage]))
        try:
            yield
        finally:
            self._trap.unlink()

    def sprung(self, stage):
        return self._reached.read_text().split().count(stage[0]) >= stage[1]

    def free_disk(self):
        self._filler.unlink(missing_ok=True)

    def observe(self, name):
        with suppress(FileNotFoundError):
            fault, stage = json.loads(self._trap.read_text() or "[0, 0]")
            with self._reached.open("a") as reached:
                reached.write(f"{name}\n")
            if stage == [name, self._reached.read_text().split().count(name)]:
                {"kill": self._die, "full": self._fill_disk, "stall": self._stall}[fault]()

    def _die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def _stall(self):
        wait_for(lambda: not self._trap.exists(), "the test to go on")

    def _fill_disk(self):
        assert os.statvfs(self._filler.parent).f_blocks < 100_000, "this is not the test's own disk"
        with open(self._filler, "wb", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC


def launch(home, notes):
    from turntree.core.daemon import __main__, server  # noqa: F401
    from turntree.core.model.home import Home

    stages.observer = Traps(Home(Path(home)), Path(notes)).observe
    while sys.stdin.readline():
        if (pid := os.fork()) == 0:
            try:
                __main__.main(home)
            finally:
                os._exit(0)
        print(pid, flush=True)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    launch(*sys.argv[1:])
