"""Ignored files that an edit tool changes. They are covered from just before their first edit."""

import asyncio

from ...features.restore.adoptions import adopted_later
from ...model.records import Adoption, Checkpoint
from ...objects.snapshots import Entry, edit, entry_at
from ...objects.store import Lease
from ..station import Station


async def adopt(station: Station, edits: list[str]) -> None:
    """Take in those of these absolute paths that are ignored. Call it under the station's lock."""
    paths = list(filter(None, map(station.relative, edits)))
    adopted = paths and await asyncio.to_thread(lambda: station.workspace.adopt(paths))
    if not adopted:
        return
    store, whole = station.store, (await station.look()).snapshot

    def alone() -> Lease:
        """Holding the whole folder would keep its other files from ever being thinned."""
        with store.lock:
            entries = {path: entry_at(store, whole, path) for path in adopted}
            return store.lease(edit(store, None, entries))

    lease = await asyncio.to_thread(alone)

    async def remember() -> None:
        daemon, (snapshot,) = station.daemon, lease.snapshots
        message = "before a first edit"
        await asyncio.to_thread(station.store.hold, ref_name(snapshot), snapshot, message)
        await asyncio.to_thread(station.store.flush)
        seq = daemon.reader.value("SELECT coalesce(max(seq), 0) FROM checkpoints")
        rows = [Adoption(folder=station.id, path=p, seq=seq, snapshot=snapshot) for p in adopted]
        await daemon.writer.insert(*rows, on_conflict="DO NOTHING")

    station.later(remember)


def ref_name(snapshot: str) -> str:
    return f"adopted/{snapshot}"


def before_first_edits(station: Station, checkpoint: Checkpoint) -> dict[str, Entry | None]:
    return adopted_later(station.daemon.reader, station.store, checkpoint)
