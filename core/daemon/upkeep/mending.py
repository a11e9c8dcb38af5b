"""Finding what a store has lost, and getting it back from the project itself."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.errors import StoreError
from ...model.findings import Finding, Repair, Verdict
from ...model.records import Folder, short
from ...model.reports import Progress
from ...objects.checking import Inspection
from ...objects.purging import Purger
from ...objects.store import ObjectStore, object_id
from ...text import plural, some
from ...workspace.usergit import ask
from ..station import Station
from .holds import mismatch, needed, reconcile
from .purging import rewrite_history, standstill

if TYPE_CHECKING:
    from ..services import Daemon

LOST = "lost from the store"
GIT_LOOKUPS = 1000


async def check_store(
    daemon: "Daemon", folder: Folder, repair: Repair, progress: Callable[[Progress], None]
) -> AsyncIterator[Finding]:
    project = folder.project
    station = await daemon.stations.of(folder.id)
    store = station.store

    async def inspect() -> tuple[Inspection, dict[str, set[str]]]:
        inspection = Inspection(store, progress)
        snapshots = await asyncio.to_thread(needed, daemon.reader, project)
        store.reopen()  # or what libgit2 has cached would pass for stored
        return inspection, await asyncio.to_thread(inspection.losses, snapshots.values())

    async with daemon.upkeep.turn(project):
        if repair is not Repair.NOTHING and not store.path.exists():
            await asyncio.to_thread(ObjectStore.create, store.path)
        inspection, losses = await inspect()
        if (bad := len(inspection.bad)) and repair is not Repair.NOTHING:
            await _store_again(station, inspection.bad)
            inspection, losses = await inspect()
            if losses:  # git passes over a damaged copy in a pack, as libgit2 does not
                with suppress(StoreError):
                    await daemon.upkeep.pack(project, progress)
                    inspection, losses = await inspect()
            if (regained := bad - len(inspection.bad)) > 0:
                message = f"Stored {plural(regained, 'lost object')} again, from the project."
                yield Finding("store", Verdict.REPAIRED, message)
        if losses:
            message = _describe(daemon, project, losses)
            if repair is not Repair.FULLY:
                fix = "Give those files up, so that the rest of each checkpoint restores."
                hint = f"If you have a backup of {store.path}, copy its objects back."
                yield Finding("store", Verdict.PROBLEM, message, hint, fix)
                return
            await _give_up(daemon, project, losses, progress)
            yield Finding("store", Verdict.REPAIRED, f"{message} The rest can be restored.")
        found = await (mismatch if repair is Repair.NOTHING else reconcile)(daemon, project)
    if found.unheld and repair is Repair.NOTHING:
        yield Finding("store", Verdict.PROBLEM, f"{plural(len(found.unheld), 'ref')} missing.")
    elif found.unheld:
        yield Finding("store", Verdict.REPAIRED, f"Wrote {plural(len(found.unheld), 'ref')} again.")
    yield Finding("store", Verdict.OK, f"Every checkpoint reads back from {store.path}.")


async def _store_again(station: Station, bad: dict[str, str]) -> None:
    store = station.store

    def mend() -> None:
        for number, (identifier, path) in enumerate(bad.items()):
            with suppress(FileNotFoundError):
                os.unlink(store.loose_file(identifier))
            for data in _likely_bytes(station.root, path, identifier, number < GIT_LOOKUPS):
                if object_id("blob", data) == identifier:
                    store.write_loose(identifier, "blob", data)
                    break
        store.reopen()
        station.close()

    async with station.lock:
        await asyncio.to_thread(mend)
        await station.look(full=True)  # which writes all the trees of the files as they are
    await asyncio.to_thread(store.flush)


def _likely_bytes(root: Path, path: str, blob: str, ask_git: bool) -> Iterator[bytes]:
    with suppress(OSError):
        if (root / path).is_file():
            yield (root / path).read_bytes()
    if ask_git and (data := ask(root, "cat-file", "blob", blob)) is not None:
        yield data


async def _give_up(
    daemon: "Daemon",
    project: str,
    losses: dict[str, set[str]],
    progress: Callable[[Progress], None],
) -> None:
    store = await daemon.stations.store(project)
    inspection = Inspection(store, progress)

    @cache
    def remains(snapshot: str) -> str | None:
        if snapshot not in losses:
            return snapshot
        with suppress(StoreError):  # without its own listing, no part of it can be trusted
            rest = Purger(store, losses[snapshot], LOST).without(snapshot)
            return None if inspection.losses([rest]) else rest
        return None

    await asyncio.to_thread(lambda: list(map(remains, losses)))
    async with standstill(daemon, project) as stations:
        async with daemon.writer.transaction(durable=True) as write:
            await rewrite_history(daemon, write, project, remains)
        for station in stations:
            await asyncio.to_thread(station.start_afresh, remains)
    await reconcile(daemon, project)
    daemon.publish("changed", project=project)


def _describe(daemon: "Daemon", project: str, losses: dict[str, set[str]]) -> str:
    sql = "SELECT id, snapshot FROM checkpoints WHERE project = ? ORDER BY seq"
    ids = [short(id) for id, snapshot in daemon.reader.rows(sql, project) if snapshot in losses]
    paths = sorted({path or "all files" for lost in losses.values() for path in lost})
    return f"Lost {some(paths)} from {plural(len(ids), 'checkpoint')} ({some(ids)})."
