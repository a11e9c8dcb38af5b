"""The real engine and features in the test's own process, with hooks handed to them directly."""

import asyncio
import os
import random
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from turntree.core.agents.registry import adapter
from turntree.core.daemon.wiring import Features
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.engine import Engine
from turntree.core.engine.recording.waiting_hook import WaitingHook
from turntree.core.processes import Process
from turntree.core.protocol.requests import Settle

from .seeded_loop import SeededDatabase, SeededLoop

DEADLINE_SECONDS = 600
NO_SUCH_PID = 2**23
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


def next_disk_time():
    """Every earlier write has an earlier time, so that the clock's ticks decide nothing."""
    now = time.time_ns()
    # A real file's time, since a Python that is made to look like macOS's reads another clock.
    with tempfile.TemporaryFile() as file:
        while (tick := os.fstat(file.fileno()).st_mtime_ns) <= now:
            time.sleep(0.0005)
            os.utime(file.fileno())
    return tick


class SimulatedProcess(Process):
    dead = False

    def alive(self):
        return not self.dead


class SimulatedHook(WaitingHook):
    def __init__(self, process):
        self.answered = asyncio.Event()
        self._process, self.transport = process, self
        super().__init__("scripted", process.pid, DEADLINE_SECONDS, self)

    def agent_process(self):
        return None if self._process.dead else self._process

    def write(self, data):
        pass

    def write_eof(self):
        pass

    def close(self):
        self.answered.set()

    def is_closing(self):
        return False


@contextmanager
def alone(home):
    """As if no other program had a file open, and no command outlived an agent."""
    proc = home.path.with_name("proc")
    (proc / "self" / "fd").mkdir(parents=True)
    (proc / "locks").touch()
    with ExitStack() as stack:
        for name, value in {
            "turntree.core.workspace.open_files.PROC": proc,
            "psutil.process_iter": list,
            "turntree.core.engine.working_folder.disk_time": next_disk_time,
            # No power cut is simulated, and this starts threads.
            "turntree.core.objects.store.sync_all": list,
        }.items():
            stack.enter_context(mock.patch(name, value))
        stack.enter_context(mock.patch.dict("os.environ", TURNTREE_HOME=str(home.path)))
        yield


class InProcessDaemon:
    """For one caller at a time. Background work goes on only while a call waits."""

    def __init__(self, home, root):
        self.home, self.root, self.optional_root = home, root, root
        self._random = random.Random(0)
        self._start()

    def _start(self):
        async def start():
            database = SeededDatabase(self.home.database, self._random, 0, lambda: None)
            self.engine = Engine(self.home, database)
            self._features = Features(self.engine)
            await self._features.start()

        self._runner = asyncio.Runner(loop_factory=lambda: SeededLoop(self._random))
        self._runner.run(start())

    def restart(self):
        self.close()
        self._start()

    def close(self):
        with self._runner:
            self._runner.run(self._features.close())

    def ask(self, request):
        return self._runner.run(self._features.handle(request, self))

    def run(self, work):
        return self._runner.run(work(self._features))

    def progress(self, _):
        pass

    def hook(self, payload, process):
        async def answer():
            event, hook = adapter("scripted").parse_hook(payload.encode()), SimulatedHook(process)
            await self.engine.agents.handle_hook(event, hook)
            hook.release()

        self._runner.run(answer())
        self.ask(Settle())


class InProcessAgent(ScriptedAgent):
    def __init__(self, daemon):
        super().__init__(daemon.root, daemon.home)
        self._daemon, self._process = daemon, SimulatedProcess(NO_SUCH_PID, 0)

    def _shell(self, command, stdin=""):
        if command != self.command:
            return super()._shell(command, stdin)
        self._daemon.hook(stdin, self._process)
        return ""
