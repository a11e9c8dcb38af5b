"""Thinning a project to its disk budget, or a session to a number of checkpoints."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ...config import MEGABYTE, Storage
from ...errors import StoreError
from ...model import Checkpoint, Session, now
from ...reports import Collection, Progress
from ...stages import reach
from ...storage.objects import ObjectStore
from ...storage.snapshots import compare
from ...timeline import retention
from .holds import between_requests
from .removal import Removal, Way

if TYPE_CHECKING:
    from ..services import Daemon

LOW_WATER = 0.8
"""Thinning goes down to this share of the budget, so that the next step does not set it off."""
RECENT_SHARE = 0.2
"""The newest history is spared up to this share, even if what is protected fills the budget."""
BATCH = 200
TREE_BYTES = 1024
FASTEST_GROWTH = 4


class Collector:
    """One `gc` of a project. Use it with the project's turn at upkeep."""

    def __init__(
        self,
        daemon: "Daemon",
        project: str,
        store: ObjectStore,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._daemon = daemon
        self._project = project
        self._store = store
        self._progress = progress
        self._settings = daemon.upkeep.settings(project)
        self._budget = int(self._settings.budget_mb * MEGABYTE)
        self._replaced_bytes = cache(self._measure_replaced)
        self._taken = {Way.FOLD: 0, Way.STRIP: 0}

    async def preview(self, older_than: float | None) -> Collection:
        """The most that `run` would thin. Packing alone may be enough."""
        size = await asyncio.to_thread(self._store.size)

        def count() -> None:
            chosen = self._expendable() if size > self._budget else []
            chosen = max(chosen, self._older_than(older_than), key=len)
            folds = len(retention.foldable(self._daemon.reader, chosen))
            self._taken = {Way.FOLD: folds, Way.STRIP: len(chosen) - folds}

        await asyncio.to_thread(count)
        return self._report(size, None)

    async def run(self, older_than: float | None = None) -> Collection:
        before = await asyncio.to_thread(self._store.size)
        reach("gc.started")
        for way in (Way.FOLD, Way.STRIP):
            await self._take(way, await asyncio.to_thread(self._older_than, older_than))
        size = await self._pack()
        if size > self._budget:
            size = await self._thin_to_budget(size)
        reach("gc.finished")
        return self._report(before, size)

    async def _thin_to_budget(self, size: int) -> int:
        """Raw sizes overstate what packed files take, so it takes too little, and tries again."""
        scale = 1.0
        while (excess := size - self._budget * LOW_WATER) > 0:
            way, chosen, weight = await asyncio.to_thread(self._choose, excess * scale)
            if not await self._take(way, chosen):
                break
            before, size = size, await self._pack()
            scale = max(1.0, min(scale * FASTEST_GROWTH, weight / max(before - size, 1)))
        return size

    def _choose(self, wanted: float) -> tuple[Way, list[Checkpoint], int]:
        candidates = self._expendable()
        if steps := retention.foldable(self._daemon.reader, candidates):
            return Way.FOLD, *self._weighing(steps, wanted)
        chosen, weight = self._weighing(candidates, wanted)
        return Way.STRIP, retention.with_rest_of_turn(chosen, candidates), weight

    def _candidates(self) -> list[Checkpoint]:
        where = "project = ?2 AND snapshot IS NOT NULL"
        return retention.unprotected(self._daemon.reader, self._settings, where, self._project)

    def _expendable(self) -> list[Checkpoint]:
        candidates, share = self._candidates(), self._budget * RECENT_SHARE
        recent, weight = self._weighing(reversed(candidates), share)
        return candidates[: len(candidates) - len(recent) + (weight >= share)]

    def _older_than(self, days: float | None) -> list[Checkpoint]:
        if days is None:
            return []
        limit = retention.days_ago(days)
        return [each for each in self._candidates() if each.created_at < limit]

    def _weighing(self, line: Iterable[Checkpoint], wanted: float) -> tuple[list[Checkpoint], int]:
        """As many as it takes to free about `wanted` raw bytes."""
        chosen, weight = [], 0
        later = "SELECT snapshot FROM checkpoints WHERE parent = ?"
        for checkpoint in line:
            if weight >= wanted:
                break
            following = self._daemon.reader.value(later, checkpoint.id)
            chosen.append(checkpoint)
            weight += self._replaced_bytes(checkpoint.snapshot, following or checkpoint.snapshot)
        return chosen, weight

    def _measure_replaced(self, old: str, new: str) -> int:
        total = TREE_BYTES
        with suppress(StoreError):  # what is lost already frees nothing
            for difference in compare(self._store, old, new):
                blob = difference.old and difference.old.blob
                total += TREE_BYTES + (self._store.blob_size(blob) if blob else 0)
        return total

    async def _take(self, way: Way, chosen: list[Checkpoint]) -> int:
        if chosen and self._progress:
            self._progress(Progress("Thinning checkpoints", len(chosen)))
        taken = await take(self._daemon, self._project, self._settings, way, chosen)
        self._taken[way] += taken
        return taken

    async def _pack(self) -> int:
        return await self._daemon.upkeep.pack(self._project, self._progress)

    def _report(self, before: int, after: int | None) -> Collection:
        return Collection(
            bytes_before=before,
            bytes_after=after,
            budget_bytes=self._budget,
            steps_folded=self._taken[Way.FOLD],
            files_dropped=self._taken[Way.STRIP],
        )


async def thin_session(daemon: "Daemon", session: str, keep: int) -> int:
    """Bring a session down to `keep` checkpoints, as far as protection allows.

    Returns how many went. It waits for the folder's requests, so from a queued job or under a
    station's lock, use `Upkeep.thin_session_soon`.
    """
    reader = daemon.reader
    project = reader.get(Session, session).project
    settings = daemon.upkeep.settings(project)

    def choose(way: Way) -> list[Checkpoint]:
        excess = reader.value("SELECT count(*) FROM checkpoints WHERE session = ?", session) - keep
        if excess <= 0:
            return []
        candidates = retention.unprotected(reader, settings, "session = ?2", session)
        if way is Way.FOLD:
            return retention.foldable(reader, candidates)[:excess]
        return retention.with_rest_of_turn(candidates[:excess], candidates)

    taken = 0
    async with daemon.upkeep.turn(project):
        for way in (Way.FOLD, Way.CUT):
            chosen = await asyncio.to_thread(choose, way)
            taken += await take(daemon, project, settings, way, chosen)
    return taken


async def take(
    daemon: "Daemon", project: str, settings: Storage, way: Way, chosen: list[Checkpoint]
) -> int:
    """Thin those that are still unprotected when their moment comes. Returns how many."""
    reader, store, taken = daemon.reader, await daemon.stations.store(project), 0

    def allowed(batch: list[Checkpoint]) -> list[Checkpoint]:
        free = retention.still_unprotected(reader, settings, batch)
        return retention.foldable(reader, free) if way is Way.FOLD else free

    for start in range(0, len(chosen), BATCH):
        batch, removal = chosen[start : start + BATCH], Removal(reader, store, way)
        await removal.rehearse(await asyncio.to_thread(allowed, batch))
        async with (
            between_requests(daemon, project),
            daemon.writer.transaction(durable=True) as write,
        ):
            if doomed := await asyncio.to_thread(allowed, batch):
                await removal.apply(write, doomed)
                await write.execute(
                    """INSERT INTO cleanups (project, thinned, thinned_at) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET thinned = thinned + ?2, thinned_at = ?3""",
                    *(project, len(doomed), now()),
                )
                reach("gc.thinning")
        taken += len(doomed)
        reach("gc.thinned")
    if taken:
        daemon.publish("changed", project=project)
    return taken
