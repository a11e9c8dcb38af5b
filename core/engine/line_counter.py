"""Counting the lines of large changes in the background, so that no hook or write waits for it."""

import asyncio
import threading
from functools import partial

from ..db.transaction import Transaction
from ..model.events import CheckpointTaken, Event, TimelineChanged
from ..model.records import Checkpoint
from ..objects.store import ObjectStore
from ..stages import reach
from .counts import count_changes, uncounted
from .shared import Shared


class LineCounter:
    """Works through each project's `uncounted` notes, including those of a daemon that died."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._counting: set[str] = set()
        """The projects."""

    @property
    def busy(self) -> bool:
        return bool(self._counting)

    def notice(self, event: Event) -> None:
        project = event.project if isinstance(event, CheckpointTaken | TimelineChanged) else None
        if project and project not in self._counting and self._waiting(project):
            self._counting.add(project)
            self._shared.spawn(self._count_all(project))

    def _waiting(self, project: str) -> list[str]:
        return uncounted(self._shared.home.store(project)).names()

    async def _count_all(self, project: str) -> None:
        try:
            while waiting := self._waiting(project):
                await self._count(project, waiting[0])
        finally:
            self._counting.discard(project)

    async def _count(self, project: str, checkpoint: str) -> None:
        path, writer, stop = (
            self._shared.home.store(project),
            self._shared.writer,
            threading.Event(),
        )

        def count(before: str | None, after: str) -> dict[str, int]:
            reach("lines.counting")
            _, counts = count_changes(ObjectStore(path), before, after, stop=stop)
            return {"lines_added": counts["lines_added"], "lines_removed": counts["lines_removed"]}

        def save(tx: Transaction) -> None:
            # Thinning or a rewind may have given it another parent meanwhile.
            if _sides(checkpoint, tx) == sides:
                if lines:
                    tx.update(Checkpoint, checkpoint, **lines)
                    tx.publish(TimelineChanged(project=project))
                uncounted(path).delete(checkpoint)

        # A note is written before its transaction commits, so read in the writer's order.
        sides = await writer.submit(partial(_sides, checkpoint))
        try:
            lines = await asyncio.to_thread(count, *sides) if sides else None
        finally:
            stop.set()
        await writer.submit(save)


def _sides(checkpoint: str, tx: Transaction) -> tuple[str | None, str] | None:
    found = tx.find(Checkpoint, checkpoint)
    if found is None or found.snapshot is None:
        return None
    parent = tx.find(Checkpoint, found.parent)
    return (parent.snapshot if parent else None) or found.base, found.snapshot
