"""Two agents and a user at work in one folder, against the real engine and features.

The files, the object store and the database are real. The agents' processes are not: their hooks
are handed to the engine directly. `Simulation.run` raises `AssertionError` if a rule is broken.
"""

import asyncio
import json
import logging
import random
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from turntree.core.agents.registry import adapter
from turntree.core.daemon.wiring import Features
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.engine import Engine
from turntree.core.engine.recording.waiting_hook import WaitingHook
from turntree.core.features.cleanup.requests import CollectGarbage
from turntree.core.features.doctor.requests import CheckHealth
from turntree.core.features.record.requests import (
    AmendCheckpoint,
    ReadWorkingFiles,
    TakeCheckpoint,
)
from turntree.core.features.restore.requests import Restore, Reverse
from turntree.core.features.runs.requests import Caller, Pause, Resume
from turntree.core.model.errors import StoreError, TurntreeError
from turntree.core.model.home import Home
from turntree.core.model.records import Checkpoint, Session
from turntree.core.model.reports import Scope
from turntree.core.processes import Process
from turntree.core.workspace.sweep import disk_time

from .seeded_loop import SeededDatabase, SeededLoop
from .simulation_rules import Rules

LOCK_SECONDS = 3
DEADLINE_SECONDS = 600
NO_SUCH_PID = 2**23


def next_disk_time():
    """Every earlier write has an earlier time, so that the clock's ticks decide nothing."""
    now = time.time_ns()
    while (tick := disk_time()) <= now:
        time.sleep(0.0005)
    return tick


class SimulatedProcess(Process):
    dead = False

    def alive(self):
        return not self.dead


class SimulatedHook(WaitingHook):
    def __init__(self, process):
        self.answered = asyncio.Event()
        self._process = process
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


class Agent:
    def __init__(self, world, name):
        self._world, self._name, self._random = world, name, world.random
        self._script = ScriptedAgent(world.root, world.home)
        self._process = self._turn = None

    async def work(self):
        for number in range(self._random.randint(1, 2)):
            if self._process is None or self._process.dead:
                self._process = SimulatedProcess(NO_SUCH_PID + self._random.randrange(10**6), 0)
                await self._hook("SessionStart")
            await self._world.think()
            await self._take_turn(f"{self._name}{number}")
        if not self._process.dead:
            await self._hook("SessionEnd")

    async def _take_turn(self, prompt):
        self._turn = self._script._turn = prompt
        with self._world.rules.prompting(self._script.id, prompt):
            await self._hook("UserPromptSubmit", prompt=prompt)
        self._script.append("user", prompt)
        for step in range(self._random.randint(1, 2)):
            path, call_id = self._world.root / self._name, f"{prompt}-{step}"
            arguments = {"file_path": str(path)}
            call = {"tool_name": "Write", "tool_input": arguments, "tool_use_id": call_id}
            use = {"type": "tool_use", "id": call_id, "name": "Write", "input": arguments}
            self._script.append("assistant", [use], id=call_id)
            if await self._hook("PreToolUse", **call):
                return
            await self._world.think()
            self._world.rules.write(path, by_agent=True)
            if self._random.random() < 0.04:
                self._process.dead = True
                await asyncio.sleep(1)
                return
            if await self._hook("PostToolBatch", tool_calls=[call]):
                return
            self._script.append("user", [{"type": "tool_result", "tool_use_id": call_id}])
            await self._world.think()
        self._script.say("Done.")
        await self._hook("Stop", background_tasks=[])

    async def _hook(self, name, **fields):
        """Whether the agent was told to stop."""
        world, hook = self._world, SimulatedHook(self._process)
        fields |= {"hook_event_name": name, "session_id": self._script.id, "prompt_id": self._turn}
        fields |= {"transcript_path": str(self._script.transcript), "cwd": str(world.root)}
        event = adapter("scripted").parse_hook(json.dumps(fields).encode())

        async def answer():
            try:
                await world.engine.agents.handle_hook(event, hook)
            except StoreError as error:  # the look must first finish a restore, and cannot
                world.engine.gaps.note(world.root, error.message)
            finally:
                hook.release()

        with world.rules.hook_waiting(name):
            world.tasks.create_task(answer())
            if name == "PreToolUse" and self._random.random() < 0.3:
                await asyncio.wait([world.tasks.create_task(hook.answered.wait())], timeout=0.2)
                self._process.dead = not hook.answered.is_set()  # killed while it is held
            await hook.answered.wait()
        return self._process.dead or b'"continue": false' in hook.notice


class User:
    def __init__(self, world):
        self._world, self._random, self._rules = world, world.random, world.rules
        self.root = self.optional_root = world.root
        self._reader = world.engine.reader

    def progress(self, _):
        pass

    async def work(self):
        usual = [self.restore, self.pause, self.label_and_pin, self.poll, self.lock_database]
        actions = [*usual, *usual, self.gc, self.undo, self.edit, self.checkpoint]
        for action in self._random.choices(actions, k=2):
            await asyncio.sleep(self._random.random() * 0.3)
            with suppress(TurntreeError):  # it was refused, or a write failed
                await action()

    async def ask(self, request):
        return await self._world.features.handle(request, self)

    async def restore(self, scope=None):
        if target := self._any_checkpoint():
            scope = scope or self._random.choice([Scope.BOTH, Scope.FILES])
            dry_run, force = self._random.random() < 0.2, self._random.random() < 0.8
            with self._rules.restoring(dry_run):
                await self.ask(Restore(target.id, (), scope, dry_run, force, {}))

    async def undo(self):
        await self.restore()
        with self._rules.restoring(dry_run=False):
            await self.ask(Reverse("undo", False, True, {}))

    async def pause(self):
        for _ in range(20):
            if running := self._reader.all(Session, state="running"):
                break
            await asyncio.sleep(0.02)
        else:
            return
        session = self._random.choice(running).id
        with self._rules.holding():
            try:
                await self.ask(Pause(session, "", 1))
                if self._random.random() < 0.4:
                    await self.restore(Scope.BOTH)
            finally:
                while self._reader.get(Session, session).state == "paused":
                    with suppress(TurntreeError):
                        resume = Resume(
                            session, Caller({}), None, False, False, None, None, None, ()
                        )
                        await self.ask(resume)

    async def label_and_pin(self):
        if target := self._any_checkpoint():
            both = AmendCheckpoint(target.id, name="kept"), AmendCheckpoint(target.id, pinned=True)
            await asyncio.gather(*map(self.ask, both))
            self._rules.labelled_and_pinned.add(target.id)

    async def poll(self):
        await self.ask(CheckHealth())
        await self.ask(ReadWorkingFiles())

    async def lock_database(self):
        self._world.database.locked_until = asyncio.get_running_loop().time() + LOCK_SECONDS
        await self._world.think()
        await self.poll()

    async def gc(self):
        await self.ask(CollectGarbage(False, 0))

    async def edit(self):
        self._rules.write(self.root / "notes", by_agent=False)
        await self.restore()

    async def checkpoint(self):
        await self.ask(TakeCheckpoint("by hand"))

    def _any_checkpoint(self):
        with_files = [each for each in self._reader.all(Checkpoint) if each.snapshot]
        return self._random.choice(with_files) if with_files else None


class Simulation:
    def __init__(self, base, seed):
        self.random = random.Random(seed)
        self.home, self.root, self._proc = Home(base / "home"), base / "project", base / "proc"
        for folder in (self.root, self._proc / "self" / "fd", self.home.path):
            folder.mkdir(parents=True)
        (self._proc / "locks").touch()
        watcher = self.random.choice(["auto", "scan"])
        self.home.config.write_text(f"[recording]\nwatcher = '{watcher}'\n")

    async def think(self):
        await asyncio.sleep(0.002 + self.random.choice((0, 0.02, 0.2)) * self.random.random())

    def run(self):
        loop, ids = SeededLoop(self.random), count()
        began = datetime.now(UTC) - timedelta(hours=1)

        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return began + timedelta(seconds=loop.time())

        with ExitStack() as stack:
            for name, value in {
                "turntree.core.model.records.datetime": Clock,
                "os.urandom": lambda size: random.Random(next(ids)).randbytes(size),
                # No other program has a file open, and no command outlives an agent.
                "turntree.core.workspace.open_files.PROC": self._proc,
                "psutil.process_iter": list,
                "turntree.core.engine.working_folder.disk_time": next_disk_time,
                # No power cut is simulated, and this starts threads.
                "turntree.core.objects.store.sync_all": list,
            }.items():
                stack.enter_context(mock.patch(name, value))
            stack.enter_context(mock.patch.dict("os.environ", TURNTREE_HOME=str(self.home.path)))
            self.rules = Rules(self.home, loop.time)
            logging.getLogger().addHandler(self.rules)
            stack.callback(logging.getLogger().removeHandler, self.rules)
            stack.enter_context(asyncio.Runner(loop_factory=lambda: loop)).run(self._run())

    async def _run(self):
        self.database = SeededDatabase(self.home.database, self.random, 0, self.rules.after_write)
        self.engine = Engine(self.home, self.database)
        self.features = Features(self.engine)
        self.engine.events.subscribers.append(self.rules.hear)
        await self.features.start()
        self.database.failure_rate = self.random.choice((0, 0, 0.05, 0.2))
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), asyncio.TaskGroup() as self.tasks:
                for actor in (Agent(self, "a"), Agent(self, "b"), User(self), User(self)):
                    self.tasks.create_task(actor.work())
        finally:
            self.database.failure_rate = 0
            await self.features.close()
        self.rules.check_end(self.root, writes_failed=bool(self.database.failures))
