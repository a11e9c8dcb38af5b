"""Keeping checkpoints' `losses` true, once versions have left the guard store."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from ...db.cleanup import guard_points
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...guard.losses import summarise
from ...guard.store import GuardStore
from ...model.authors import NOT_SESSIONS
from ...model.events import TimelineChanged
from ...model.guarded import Loss
from ...model.records import Checkpoint

STORE_GONE = "its copy is no longer in the store"


async def correct_losses(engine: Engine, project: str, folder: str) -> None:
    """Call it within `Engine.clean`."""

    def find() -> dict[str, tuple[Loss, ...]]:
        store = GuardStore.if_present(engine.home.folder_state(folder))
        if store is None:
            return dict(_corrections(engine, folder, None))
        with closing(store):
            return dict(_corrections(engine, folder, store))

    def save(corrections: dict[str, tuple[Loss, ...]], tx: Transaction) -> None:
        for id, losses in corrections.items():
            tx.update_all(Checkpoint, {"id": id}, losses=losses)
        tx.publish(TimelineChanged(project=project))

    if corrections := await asyncio.to_thread(find):
        await engine.write(partial(save, corrections))


def _corrections(
    engine: Engine, folder: str, store: GuardStore | None
) -> Iterator[tuple[str, tuple[Loss, ...]]]:
    before = 0
    for point in guard_points(engine.reader, folder):
        if point.can_come_back:
            losses = engine.reader.get(Checkpoint, point.id).losses
            if store is None or not store.knows(point.mark):
                yield point.id, tuple(_lost(each) for each in losses)
            elif (now := _as_now(store, losses, before, point.mark)) != losses:
                yield point.id, now
        before = point.mark


def _as_now(
    store: GuardStore, losses: tuple[Loss, ...], after: int, until: int
) -> tuple[Loss, ...]:
    named = [each.path for each in losses if each.files]
    folders = tuple("" if path == "./" else path for path in named if path.endswith("/"))
    entries = [
        each
        for each in store.entries(after, until)
        if each.author not in NOT_SESSIONS
        if each.path in named or f"{each.path}/".startswith(folders)
    ]
    if not entries:
        return tuple(_lost(each) for each in losses)
    now = summarise(entries, (each for each in losses if not each.files))
    return now if _lost_files(now) > _lost_files(losses) else losses


def _lost_files(losses: tuple[Loss, ...]) -> int:
    return sum(each.files for each in losses if each.lost)


def _lost(loss: Loss) -> Loss:
    return loss if loss.lost or loss.rebuildable else replace(loss, lost=STORE_GONE)
