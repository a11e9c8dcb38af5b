"""Keeping one folder's guard store within `storage.guarded_mb`. Use it within `Engine.clean`."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing

from ...db import guard_upkeep as queries
from ...db.cleanup import guard_points
from ...db.folders import open_gaps
from ...db.operations import next_to_redo, next_to_undo
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.tasks import Result
from ...engine.working_folder import WorkingFolder
from ...guard import trimming
from ...guard.copier import CURRENT_SHARE, LEAST_CURRENT_SHARE, withheld_from_copies
from ...guard.retention import Rank, Ranked, Timeline, bytes_of, rank_versions
from ...guard.store import GuardStore, WritableStore, has_store, store_path
from ...model.config import MEGABYTE
from ...model.guard_log import Held
from ...model.records import Operation
from ...stages import reach
from .guarded_losses import correct_losses

DAY = 86400
# Shares of the budget.
SLACK = 0.1
"""Free this much more, so that the next step does not start it again."""
BESIDE_WAY_BACK = 0.3
"""The room that is left for the rest, however much has to stay."""

NO_ROOM = "it was dropped to keep within storage.guarded_mb"
USERS_DELETION = "no agent destroyed it, so its space was given back"
TOO_OLD = "it was dropped by `turntree gc --older-than`"
SESSION_DELETED = "its session was deleted"


class GuardBudget:
    def __init__(self, engine: Engine, worker: FolderWorker) -> None:
        self._engine, self._worker = engine, worker
        self.settings = worker.settings.latest().storage
        self.budget = int(self.settings.guarded_mb * MEGABYTE)
        self.path = store_path(engine.home.folder_state(worker.id))
        self.dropped = 0
        self._ranked_at = 0

    @property
    def exists(self) -> bool:
        return has_store(self.path)

    async def read(self, work: Callable[[GuardStore], Result]) -> Result:
        """Apart from the folder's worker, so that no hook waits."""

        def run() -> Result:
            with closing(GuardStore(self.path)) as store:
                return work(store)

        return await asyncio.to_thread(run)

    async def change(self, work: Callable[[WritableStore], Result]) -> Result:
        if any(each.working for each in self._engine.conversations.all(self._worker.id)):
            await asyncio.sleep(trimming.SLICE_SECONDS)  # so most hooks find the worker free
        return await self._worker.post(lambda folder: folder.guard.use_store(work))

    async def size(self) -> int:
        return await self.read(lambda store: store.database.stored_bytes()) if self.exists else 0

    async def notice_deletions(self) -> bool:
        """Look at the folder if a large file has gone. Returns whether any are held."""
        root = self._worker.root
        held, gone = await self.read(lambda store: trimming.large_files_gone(store, str(root)))
        if gone and root.is_dir() and not self._worker.running_tools:
            await self._worker.post(WorkingFolder.look)
        return held

    async def free_users_deletions(self, grace: float) -> bool:
        """Drop the large files that no agent destroyed. Returns whether some have yet to go."""
        if not await self.read(lambda store: queries.holds_users_deletion(store.database)):
            return False
        large = list(filter(_is_users_deletion, await self._rank()))
        due = [each for each in large if each.latest.at <= time.time() - grace]
        # Who did it is settled only when the tools that were running have ended.
        due = [] if self._worker.running_tools else due
        await self._drop(due, USERS_DELETION)
        return len(due) < len(large)

    async def fit(self) -> None:
        """Make room: earlier versions that matter little, then current copies, then the rest."""
        ranked, budget = await self._rank(), self.budget
        staying, destroyed = await self._weigh(ranked)
        limit = max(budget, staying + budget * BESIDE_WAY_BACK)
        target, was_withheld = limit - budget * SLACK, withheld_from_copies(self.path)
        minor = [each for each in ranked if each.rank < Rank.DESTROYED]
        if await self.size() > limit or was_withheld:
            await self._drop(minor, NO_ROOM, 0 if was_withheld else target)
        if await self.size() > limit or was_withheld:
            room = int(min(max(target - destroyed, budget * LEAST_CURRENT_SHARE), budget))
            await self._limit_copies(room, was_withheld)
        if await self.size() > limit:
            await self._drop((e for e in ranked if e.rank is Rank.DESTROYED), NO_ROOM, limit)

    async def drop_older_than(self, days: float) -> None:
        await self._drop(_older_than(await self._rank(), days), TOO_OLD)

    async def most_to_drop(self, older_than: float | None) -> int:
        ranked = await self._rank()
        chosen = [each for each in ranked if _is_users_deletion(each)]
        chosen += [] if older_than is None else _older_than(ranked, older_than)
        if await self.size() > self.budget:
            chosen += [each for each in ranked if each.rank < Rank.WAY_BACK]
        return len({each.content for each in chosen})

    async def drop_session(self, session: str) -> None:
        """Once its checkpoints have gone: drop what it destroyed, unless another one had it."""
        ranked, timeline = await self._rank(), await asyncio.to_thread(self._timeline)
        own = (e for e in ranked if all(entry.author == session for entry in e.entries))
        unreached = [each for each in own if not any(map(timeline.reaches, each.entries))]
        await self._drop(unreached, SESSION_DELETED)

    async def _weigh(self, ranked: list[Ranked]) -> tuple[int, int]:
        """The bytes that have to stay, and those with all else that steps destroyed."""

        def at_least(store: GuardStore, rank: Rank) -> int:
            return bytes_of(store, (each for each in ranked if each.rank >= rank))

        return await self.read(lambda s: (at_least(s, Rank.WAY_BACK), at_least(s, Rank.DESTROYED)))

    async def _rank(self) -> list[Ranked]:
        self._ranked_at = await self.change(lambda store: store.mark)  # and settles the authors
        return await self.read(lambda store: rank_versions(store, self._timeline()))

    def _timeline(self) -> Timeline:
        reader, folder = self._engine.reader, self._worker.id
        points = sorted(guard_points(reader, folder), key=lambda each: each.mark)
        unfinished = reader.all(Operation, folder=folder, done=False)
        undoable = next_to_undo(reader, folder), next_to_redo(reader, folder), *unfinished
        return Timeline(
            since=time.time() - self.settings.safety_days * DAY,
            marks=[each.mark for each in points],
            pinned=[each.mark for each in points if each.pinned],
            manual=[each.mark for each in points if each.manual],
            doubtful=[each.mark for each in points if each.after_gap],
            open_gap=bool(open_gaps(reader, folder)),
            undo=[each.guard_marks for each in undoable if each and each.guard_marks],
        )

    async def _drop(self, versions: Iterable[Ranked], reason: str, target: float = 0) -> None:
        if not (chosen := [each.content for each in versions]):
            return
        unfinished = await self.read(lambda store: queries.unused_contents(store.database))
        dropping = trimming.Dropping(deque(unfinished + chosen), reason, self._ranked_at, target)
        more = True
        while more:
            try:
                more = await self.change(dropping.advance)
            finally:
                await asyncio.to_thread(dropping.free_space)
        self.dropped += dropping.dropped
        reach("gc.guarded")
        await correct_losses(self._engine, self._worker.project, self._worker.id)
        await self._give_back_space()

    async def _limit_copies(self, room: int, was_withheld: int) -> None:
        withheld = max(int(self.budget * CURRENT_SHARE) - room, 0)
        await self.change(lambda store: trimming.withhold(store, withheld))
        if not self._worker.root.is_dir():
            return
        if withheld < was_withheld and not self._worker.running_tools:
            await self._worker.post(WorkingFolder.close)  # opening it tries every file again
        await self._worker.post(WorkingFolder.look)
        largest = await self.read(lambda store: queries.largest_copies(store.database))
        paths = deque(largest)

        async def one_slice(folder: WorkingFolder) -> bool:
            return folder.guard.is_open and await folder.guard.use(
                lambda guard: trimming.link_in_place_of_copies(guard.copier, paths, room)
            )

        while await self._worker.post(one_slice):
            pass
        await self._give_back_space()

    async def _give_back_space(self) -> None:
        while await self.change(trimming.give_back_space):
            pass


def _is_users_deletion(version: Ranked) -> bool:
    return version.rank is Rank.CHURN and version.latest.held is not Held.CHUNKS


def _older_than(ranked: list[Ranked], days: float) -> list[Ranked]:
    limit = time.time() - days * DAY
    return [each for each in ranked if each.rank < Rank.PINNED and each.latest.at < limit]
