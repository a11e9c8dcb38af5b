"""Scheduling automatic cleanup. Only a checkpoint triggers it, so an idle daemon does nothing."""

import asyncio
import logging
import shutil
from functools import partial

from ...db.checkpoints import count_checkpoints
from ...db.cleanup import erasing_projects
from ...engine.working_folder import WorkingFolder
from ...model.config import MEGABYTE, Storage
from ...model.errors import StoreError, TurntreeError, describe
from ...model.events import CheckpointTaken, Event, StoreChanged
from ...objects.repository import disk_size, has_linked_packs, packed_size
from ...objects.store import ObjectStore
from ...text import byte_size
from .git_states import collect_git_states
from .packing import Packer
from .thinning import Collector, thin_session

# A repack rewrites the whole store, so it waits for this much loose data.
LOOSE_OBJECTS = 2000
LOOSE_BYTES = 64 * MEGABYTE
LOOSE_SHARE = 0.25
# Over the budget, these smaller shares of the store are enough.
URGENT_GROWTH = 0.1
LOOSE_SHARE_NEAR_BUDGET = 0.02


class CleanupScheduler:
    def __init__(self, packer: Packer) -> None:
        self._packer, self._engine = packer, packer.engine
        self._news: dict[str, asyncio.Event] = {}
        """For each project with a cleanup task, whether it has a new checkpoint."""
        self._full: dict[str, bool] = {}
        """For each session that is being thinned, whether it has filled up again."""
        self._engine.events.subscribers.append(self._on_event)

    def resume(self) -> None:
        """Finish the permanent deletions that an earlier daemon began."""
        for project in erasing_projects(self._engine.reader):
            self._wake(project)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CheckpointTaken) and event.project and (session := event.session):
            self._wake(event.project)
            limit = self._engine.config.limits.checkpoints_per_session
            if count_checkpoints(self._engine.reader, session) >= limit:
                if session not in self._full:
                    self._engine.spawn(self._thin(session))
                self._full[session] = True

    async def _thin(self, session: str) -> None:
        """Thin by a tenth of the limit, so that it need not be done at every step."""
        try:
            while self._full[session]:
                self._full[session] = False
                keep = self._engine.config.limits.checkpoints_per_session * 9 // 10
                await thin_session(self._packer, session, keep)
        finally:
            del self._full[session]

    def _wake(self, project: str) -> None:
        if project not in self._news:
            self._news[project] = asyncio.Event()
            self._engine.spawn(self._maintain(project, self._news[project]))
        self._news[project].set()

    async def _maintain(self, project: str, news: asyncio.Event) -> None:
        """Clean up at once if the store has outgrown its budget, and otherwise when idle."""
        try:
            while news.is_set():
                news.clear()
                if await self._urgent(project):
                    await self._collect(project, pack=True)
                try:
                    async with asyncio.timeout(self._packer.settings(project).quiet_seconds):
                        await news.wait()
                except TimeoutError:
                    await self._tidy(project)
        except (TurntreeError, OSError) as error:
            logging.warning("Cleanup failed: %s", error)
            state = self._packer.states[project]
            state.problem = f"The store is not being packed. {describe(error)}"
            self._engine.events.publish(StoreChanged(project=project))
            await asyncio.sleep(Storage().quiet_seconds)  # or every step would try again
        finally:
            del self._news[project]

    async def _urgent(self, project: str) -> bool:
        budget = self._packer.settings(project).budget_mb * MEGABYTE
        size = await self._packer.size(project)
        collected = self._packer.states[project].collected
        has_grown = size - collected > max(budget, collected) * URGENT_GROWTH
        return project in erasing_projects(self._engine.reader) or (size > budget and has_grown)

    async def _tidy(self, project: str) -> None:
        for worker in self._engine.folders:
            if worker.project == project:
                await worker.post(WorkingFolder.save_stat_cache)
        store = await self._engine.folders.store(project)
        size = await self._packer.size(project, afresh=True)
        budget = self._packer.settings(project).budget_mb * MEGABYTE
        pack = await asyncio.to_thread(_worth_packing, store, size, budget)
        if pack or size > budget:
            await self._collect(project, pack=pack)
        git_states = partial(collect_git_states, self._engine, project, only_if_worthwhile=True)
        await self._engine.clean(project, git_states)

    async def _collect(self, project: str, *, pack: bool) -> None:
        state, store = self._packer.states[project], await self._engine.folders.store(project)

        async def collect() -> None:
            size, free = await self._packer.size(project), shutil.disk_usage(store.path).free
            if free < size:
                raise StoreError(f"That needs {byte_size(size)}, and {byte_size(free)} is free.")
            done = await Collector(self._packer, project, store).run(pack=pack)
            state.collected, state.problem = done.bytes_after or size, None

        await self._engine.clean(project, collect)
        self._engine.events.publish(StoreChanged(project=project))


def _worth_packing(store: ObjectStore, size: int, budget: float) -> bool:
    packed = packed_size(store.path)
    loose = disk_size(store.path / "objects") - packed
    return (
        has_linked_packs(store.path)
        or loose > max(LOOSE_BYTES, packed * LOOSE_SHARE)
        or (packed <= budget < size and loose > size * LOOSE_SHARE_NEAR_BUDGET)
        or (budget < size and loose > size * URGENT_GROWTH)
        or sum(1 for _ in store.loose_objects()) > LOOSE_OBJECTS
    )
