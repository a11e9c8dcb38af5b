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
from functools import partial
from itertools import count
from types import SimpleNamespace
from unittest import mock

from turntree.core.agents.registry import adapter
from turntree.core.daemon.wiring import Features
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.engine import Engine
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

from .in_process import (
    DEADLINE_SECONDS,
    NO_SUCH_PID,
    SimulatedHook,
    SimulatedProcess,
    alone,
    next_disk_time,
)
from .seeded_loop import SeededDatabase, SeededLoop
from .simulation_rules import Rules

LOCK_SECONDS = 3
NO_TIME_PASSES = SimpleNamespace(time_ns=lambda: 1)
STEADY_TIME = SimpleNamespace(
    monotonic=float, time_ns=lambda: time.time_ns() + 10**10, time=time.time
)


class Agent:
    def __init__(self, world, name):
        self._world, self._name, self._random = world, name, world.random
        self._script = ScriptedAgent(world.root, world.home)
        self._process = self._turn = None
        self.ignored_files = [f"data/{name}", f"{name}.log"]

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
            call_id = f"{prompt}-{step}"
            tool, arguments, work = self._choose_tool()
            call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": call_id}
            use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
            self._script.append("assistant", [use], id=call_id)
            if await self._hook("PreToolUse", **call):
                return
            await self._world.think()
            work()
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

    def _choose_tool(self):
        """An edit of the agent's own file, or a script that destroys an ignored one."""
        root, rules = self._world.root, self._world.rules
        if self._random.random() < 0.65:
            path = root / self._name
            return "Write", {"file_path": str(path)}, partial(rules.write, path, by_agent=True)
        path = root / self._random.choice(self.ignored_files)
        destroy = partial(rules.guarded.destroy, path, delete=self._random.random() < 0.5)
        return "Bash", {"command": "./script"}, destroy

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
            guarded = self._random.random() < 0.3
            with self._rules.restoring(dry_run):
                await self.ask(Restore(target.id, (), scope, dry_run, force, {}, guarded=guarded))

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
        await self._random.choice([self.poll, self.lock_folder])()

    async def lock_folder(self):
        """As a run does when it starts. A request would first wait for the database."""
        if worker := await self._world.engine.folders.known(self.root):
            await worker.inspect(lambda folder: folder.look())

    async def gc(self):
        try:
            await self.ask(CollectGarbage(False, 0))
        finally:
            self._rules.guarded.destroyed.clear()  # they are older than the 0 days asked for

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
        self.home, self.root = Home(base / "home"), base / "project"
        for folder in (self.root, self.home.path):
            folder.mkdir(parents=True)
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
            stack.enter_context(mock.patch("turntree.core.model.records.datetime", Clock))
            stack.enter_context(
                mock.patch("os.urandom", lambda size: random.Random(next(ids)).randbytes(size))
            )
            # Neither a slow copy nor a file's youth may decide how many threads the guard starts.
            for module in ("guard", "tree", "copier", "trimming"):
                stack.enter_context(mock.patch(f"turntree.core.guard.{module}.time", STEADY_TIME))
            for module in ("guard.guard", "engine.working_folder"):
                stack.enter_context(mock.patch(f"turntree.core.{module}.disk_time", next_disk_time))
            # A young file is read again at each look. Keep all young, however slow the machine.
            stack.enter_context(mock.patch("turntree.core.workspace.index.time", NO_TIME_PASSES))
            stack.enter_context(alone(self.home))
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
        agents = Agent(self, "a"), Agent(self, "b")
        (self.root / ".gitignore").write_text("data/\n*.log\n")
        for path in (self.root / name for agent in agents for name in agent.ignored_files):
            self.rules.guarded.write(path)
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), asyncio.TaskGroup() as self.tasks:
                for actor in (*agents, User(self), User(self)):
                    self.tasks.create_task(actor.work())
        finally:
            self.database.failure_rate = 0
            await self.features.close()
        self.rules.check_end(self.root, writes_failed=bool(self.database.failures))
