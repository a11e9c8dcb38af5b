"""Two agents edit each other's projects under the seeded scheduler, while a user locks both."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from support.seeded_loop import SeededDatabase
from support.simulation import DEADLINE_SECONDS, Agent, SimulatedProcess, Simulation
from turntree.core.daemon.wiring import Features
from turntree.core.engine.engine import Engine
from turntree.core.features.restore.requests import Restore
from turntree.core.model.errors import TurntreeError
from turntree.core.model.records import Change, Checkpoint, Folder, Run, Session
from turntree.core.model.reports import Scope

TURNS = 2


class Visitor(Agent):
    async def work(self, roots):
        self._process = SimulatedProcess(2**23 + ord(self._name), 0)
        for number in range(TURNS):
            self._turn = self._script._turn = f"{self._name}{number}"
            await self._hook("UserPromptSubmit", prompt=self._turn)
            self._script.append("user", self._turn)
            paths = [root / self._turn for root in roots]
            calls = [
                {"tool_name": "Write", "tool_input": {"file_path": path}, "tool_use_id": path}
                for path in map(str, paths)
            ]
            for call in self._random.sample(calls, len(calls)):
                await self._hook("PreToolUse", **call)
            for path in paths:
                path.write_text(self._turn)
            await self._hook("PostToolBatch", tool_calls=calls)
            await self._world.think()
            await self._hook("Stop", background_tasks=[])
        await self._hook("SessionEnd")


class Crossing(Simulation):
    async def _run(self):
        roots = [self.root, self.root.with_name("other")]
        for root in roots:
            (root / ".git").mkdir(parents=True)
            (root / ".git/HEAD").write_text("ref: refs/heads/main\n")
        self.engine = Engine(self.home, SeededDatabase(self.home.database, self.random, 0, list))
        self.features = Features(self.engine)
        await self.features.start()
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), asyncio.TaskGroup() as self.tasks:
                for name, root in zip("ab", roots, strict=True):
                    world = SimpleNamespace(**vars(self) | {"root": root, "think": self.think})
                    self.tasks.create_task(Visitor(world, name).work(roots))
                    self.tasks.create_task(self._preview_restores(root))
            await self.engine.catch_up(None)
            self._check(self.engine.reader)
        finally:
            await self.features.close()

    async def _preview_restores(self, root):
        call = SimpleNamespace(root=root, optional_root=root, progress=lambda _: None)
        for _ in range(3):
            await self.think()
            if (folder := self.engine.reader.first(Folder, root=str(root))) and folder.head:
                with suppress(TurntreeError):
                    request = Restore(folder.head, (), Scope.FILES, True, False, {})
                    await self.features.handle(request, call)

    def _check(self, reader):
        assert [session.state for session in reader.all(Session)] == ["idle", "idle"]
        runs = {run.prompt: run for run in reader.all(Run)}
        changes = reader.all(Change)
        assert sorted(change.path for change in changes) == sorted([*runs] * 2)
        assert all(c.author == runs[c.path].session and not c.uncertain for c in changes)
        for run in runs.values():
            for folder in reader.all(Folder):
                kinds = [c.kind for c in reader.all(Checkpoint, run=run.id, folder=folder.id)]
                assert (kinds[0], kinds[-1]) == ("prompt", "turn")


@pytest.mark.parametrize("seed", range(12))
def test_no_folder_waits_for_another_and_every_edit_keeps_its_author(tmp_path, seed):
    Crossing(tmp_path.resolve(), seed).run()
