"""Thinning a project to its disk budget, or a session to a number of checkpoints."""

import asyncio
from functools import partial

from ...db.checkpoints import count_checkpoints
from ...db.cleanup import count_thinned
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...model.config import MEGABYTE, Storage
from ...model.events import TimelineChanged
from ...model.records import Checkpoint, Folder, Session
from ...model.reports import GcResult, OnProgress, Progress
from ...objects.store import ObjectStore
from ...stages import reach
from . import retention
from .budget import Plan, plan_for_budget
from .packing import Packer
from .removal import Mode, Removal

BATCH = 200


class Collector:
    """One `gc` of a project. Use it within `Engine.clean`."""

    def __init__(
        self, packer: Packer, project: str, store: ObjectStore, progress: OnProgress | None = None
    ) -> None:
        self._packer, self._reader = packer, packer.engine.reader
        self._project, self._store, self._progress = project, store, progress
        self._settings = packer.settings(project)
        self._budget = int(self._settings.budget_mb * MEGABYTE)
        self._taken = {Mode.FOLD: 0, Mode.STRIP: 0}
        self._packed_heads: set[str | None] = set()

    async def preview(self, older_than: float | None) -> GcResult:
        """The most that `run` would thin. Packing alone may be enough."""
        size = await asyncio.to_thread(self._store.size)
        chosen = await asyncio.to_thread(self._older_than, older_than)
        if size > self._budget:
            plan = await self._plan()
            chosen = list({each.id: each for each in [*chosen, *plan.fold, *plan.strip]}.values())
            chosen.sort(key=lambda each: each.seq)
        folds = len(await asyncio.to_thread(retention.foldable, self._reader, chosen))
        self._taken = {Mode.FOLD: folds, Mode.STRIP: len(chosen) - folds}
        return self._report(size, None)

    async def run(self, older_than: float | None = None, *, pack: bool = True) -> GcResult:
        """Without `pack`, the store is packed only if that or thinning would free space."""
        size = before = await asyncio.to_thread(self._store.size)
        reach("gc.started")
        for mode in (Mode.FOLD, Mode.STRIP):
            await self._take(mode, await asyncio.to_thread(self._older_than, older_than))
        if pack or (size > self._budget and (await self._plan()).frees_space):
            size = await self._thin_to_budget(await self._pack())
        reach("gc.finished")
        return self._report(before, size)

    async def _thin_to_budget(self, size: int) -> int:
        """Thin and pack repeatedly, because deltas can grow when their bases are removed."""
        while size > self._budget:
            plan = await self._plan(packed_only=True)
            if not await self._take(Mode.FOLD, plan.fold) + await self._take(
                Mode.STRIP, plan.strip
            ):
                break
            size = await self._pack()
        return size

    async def _plan(self, *, packed_only: bool = False) -> Plan:
        """Plan the thinning. Objects written during a repack may shrink a lot in the next one, so
        `packed_only` ignores them and keeps the heads from before the repack instead."""
        reader, meter = self._reader, await self._packer.loss_counter(self._project)

        def plan() -> Plan:
            priorities = retention.prioritise(reader, meter, self._settings, self._project)
            if packed_only:
                free = [each for each in priorities.expendable if each.id not in self._packed_heads]
                priorities = priorities._replace(expendable=free)
            return plan_for_budget(reader, self._store, priorities, self._budget, packed_only)

        return await asyncio.to_thread(plan)

    def _older_than(self, days: float | None) -> list[Checkpoint]:
        """The checkpoints to thin by age. The user confirmed, so those around damage count too."""
        if days is None:
            return []
        free = retention.unprotected(self._reader, self._settings, "project", self._project)
        limit = retention.days_ago(days)
        return [each for each in free if each.snapshot and each.created_at < limit]

    async def _take(self, mode: Mode, chosen: list[Checkpoint]) -> int:
        if chosen and self._progress:
            self._progress(Progress("Thinning checkpoints", len(chosen)))
        taken = await take(self._packer.engine, self._project, self._settings, mode, chosen)
        self._taken[mode] += taken
        return taken

    async def _pack(self) -> int:
        self._packed_heads = {each.head for each in self._reader.all(Folder, project=self._project)}
        return await self._packer.pack(self._project, self._progress)

    def _report(self, before: int, after: int | None) -> GcResult:
        return GcResult(
            bytes_before=before,
            bytes_after=after,
            budget_bytes=self._budget,
            steps_folded=self._taken[Mode.FOLD],
            files_dropped=self._taken[Mode.STRIP],
        )


async def thin_session(packer: Packer, session: str, keep: int) -> int:
    """Thin a session to `keep` checkpoints, if protection allows. Returns the number removed."""
    reader = packer.engine.reader
    project = reader.get(Session, session).project
    settings = packer.settings(project)
    meter = await packer.loss_counter(project)

    def excess() -> int:
        return count_checkpoints(reader, session) - keep

    def can_thin(spare_harm: bool) -> bool:
        free = partial(retention.unprotected, reader, settings, "session", session, spare_harm)
        return excess() > 0 and any(free())

    def choose(
        mode: Mode, free: list[Checkpoint], spared: list[Checkpoint], spare_harm: bool
    ) -> list[Checkpoint]:
        ids, count = {each.id for each in spared}, max(excess(), 0)
        own = (each for each in free if each.session == session and each.id not in ids)
        candidates = retention.still_unprotected(reader, settings, own, spare_harm)
        if mode is Mode.FOLD:
            return retention.foldable(reader, candidates)[:count]
        return retention.with_rest_of_turn(candidates[:count], candidates)

    async def thin_with(spare_harm: bool) -> int:
        if not await asyncio.to_thread(can_thin, spare_harm):
            return 0
        ranking = partial(retention.prioritise, reader, meter, settings, project, spare_harm)
        ranked = await asyncio.to_thread(ranking)
        worst = [] if spare_harm else retention.around_worst_harm(ranked.log)
        last_to_go, taken = ranked.latest_turns + ranked.around_damage, 0
        for mode, spared in (
            (Mode.FOLD, last_to_go),
            (Mode.CUT, last_to_go),
            (Mode.FOLD, ranked.around_damage),
            (Mode.CUT, ranked.latest_turns),
            (Mode.FOLD, []),
            (Mode.CUT, []),
        ):
            if excess() > 0:
                choosing = partial(choose, mode, ranked.expendable, spared + worst, spare_harm)
                chosen = await asyncio.to_thread(choosing)
                taken += await take(packer.engine, project, settings, mode, chosen, spare_harm)
        return taken

    async def thin() -> int:
        return await thin_with(spare_harm=True) + await thin_with(spare_harm=False)

    return await packer.engine.clean(project, thin)


async def take(
    engine: Engine,
    project: str,
    settings: Storage,
    mode: Mode,
    chosen: list[Checkpoint],
    spare_harm: bool = True,
) -> int:
    """Thin the chosen checkpoints that are still unprotected. Returns the number thinned."""
    store, taken = await engine.folders.store(project), 0

    def allowed(reader: Reader, batch: list[Checkpoint]) -> list[Checkpoint]:
        free = retention.still_unprotected(reader, settings, batch, spare_harm)
        return retention.foldable(reader, free) if mode is Mode.FOLD else free

    def remove(removal: Removal, batch: list[Checkpoint], tx: Transaction) -> int:
        if removed := allowed(tx, batch):
            removal.apply(tx, removed)
            count_thinned(tx, project, len(removed))
            tx.publish(TimelineChanged(project=project))
            reach("gc.thinning")
        return len(removed)

    for start in range(0, len(chosen), BATCH):
        batch, removal = chosen[start : start + BATCH], Removal(store, mode)
        likely = await asyncio.to_thread(allowed, engine.reader, batch)
        await asyncio.to_thread(removal.prepare, engine.reader, likely)
        write = partial(engine.write, partial(remove, removal, batch), durable=True)
        taken += await engine.between_changes(project, write)
        reach("gc.thinned")
    return taken
