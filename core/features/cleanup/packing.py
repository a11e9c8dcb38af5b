"""Packing a project's store, and keeping track of its size against its budget."""

import asyncio
import shutil
import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...db.cleanup import end_erasing, erasing_projects
from ...db.folders import first_root, folders_of
from ...disk import store_errors
from ...engine.engine import Engine
from ...model.config import MEGABYTE, LiveConfig, Storage
from ...model.errors import ConfigError
from ...model.events import StoreChanged
from ...model.reports import Health, OnProgress, Progress
from ...model.usage import over_budget
from ...objects.repository import packed_size
from ...stages import reach
from .damage import LossCounter
from .git_states import collect_git_states
from .guarded_stores import erase_purged
from .refs import reconcile


@dataclass
class StoreState:
    """What is known of one project's store without looking at the disk."""

    measured: int | None = None
    written_then: int = 0
    """The store's `bytes_written` at the time of `measured`."""
    collected: int = 0
    """The store's size after the last `gc`, or its packs' size if an earlier daemon ran that."""
    meter: LossCounter | None = None
    problem: str | None = None


class Packer:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.states: defaultdict[str, StoreState] = defaultdict(StoreState)
        self._configs: dict[Path, LiveConfig] = {}

    async def health(self, project: str) -> Health:
        state, size = self.states[project], await self.size(project)
        try:
            budget = int(self.settings(project).budget_mb * MEGABYTE)
        except ConfigError as error:
            return Health(daemon_running=True, problems=(error.message,), store_bytes=size)
        over = min(size, state.collected) > budget
        problem = state.problem or (over_budget(size, budget) if over else None)
        problems = (problem,) if problem else ()
        return Health(daemon_running=True, problems=problems, store_bytes=size, budget_bytes=budget)

    def settings(self, project: str) -> Storage:
        root = first_root(self.engine.reader, project)
        live = self._configs.setdefault(root, LiveConfig(self.engine.home, root))
        config = live.latest()
        if live.error:
            raise live.error  # never thin by a default that the user meant to change
        return config.storage

    async def size(self, project: str, *, afresh: bool = False) -> int:
        state, store = self.states[project], await self.engine.folders.store(project)
        if state.measured is None:
            state.collected = await asyncio.to_thread(packed_size, store.path)
        if afresh or state.measured is None:
            written = store.bytes_written
            state.measured, state.written_then = await asyncio.to_thread(store.size), written
        return state.measured + store.bytes_written - state.written_then

    async def loss_counter(self, project: str) -> LossCounter:
        """The project's `LossCounter`. Use it within `Engine.clean`."""
        state = self.states[project]
        state.meter = state.meter or LossCounter(await self.engine.folders.store(project))
        return state.meter

    async def pack(self, project: str, progress: OnProgress | None) -> int:
        """Drop what no checkpoint needs, and return the size. Call it within `Engine.clean`.

        With no `progress` nobody is waiting, so the agent and the user's builds come first.
        """
        engine, state, stop = self.engine, self.states[project], threading.Event()
        store = await engine.folders.store(project)
        erasing = project in erasing_projects(engine.reader)
        if progress:
            progress(Progress("Packing the store, in MB", await self.size(project) // MEGABYTE))
        if erasing:
            await erase_purged(engine, project)
            with store_errors("remove the review's cache"):
                for folder in folders_of(engine.reader, project):
                    engine.home.review_cache(folder.id).unlink(missing_ok=True)
        await reconcile(engine, project)
        try:
            repack = partial(store.repack, stop=stop, nice=0 if progress else 19)
            await engine.in_order("packing", partial(asyncio.to_thread, repack))
        finally:
            stop.set()  # a stopping daemon does not wait for the repack
        await collect_git_states(engine, project, erasing=erasing)
        if erasing:
            reach("gc.erasing")
            await engine.scrub_database()
            if engine.home.staging_repos.exists():  # they hold copies of what was pushed or pulled
                await asyncio.to_thread(shutil.rmtree, engine.home.staging_repos)
            await engine.write(partial(end_erasing, project=project))
        state.collected, state.problem = await self.size(project, afresh=True), None
        engine.events.publish(StoreChanged(project=project))
        return state.collected
