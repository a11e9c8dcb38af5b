"""Finding a store's missing objects, and recovering them from the project."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from ...db.cleanup import snapshots_in
from ...db.reader import Reader
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.working_folder import WorkingFolder
from ...model.errors import StoreError
from ...model.events import TimelineChanged
from ...model.findings import Finding, Repair, Verdict
from ...model.records import short
from ...model.reports import OnProgress
from ...objects.checking import Inspection
from ...objects.purging import Purger
from ...objects.store import ObjectStore, object_id
from ...text import plural, some
from ...workspace.usergit import ask
from ..cleanup.packing import Packer
from ..cleanup.purging import rewrite_history
from ..cleanup.refs import mismatch, needed, reconcile

LOST = "lost from the store"
GIT_LOOKUPS = 1000


async def check_store(
    packer: Packer, worker: FolderWorker, repair: Repair, progress: OnProgress
) -> AsyncIterator[Finding]:
    """Check the store, and repair it as `repair` allows. Call within `Engine.clean`."""
    engine, project, store = packer.engine, worker.project, worker.store

    async def inspect() -> tuple[Inspection, dict[str, set[str]]]:
        inspection = Inspection(store, progress)
        snapshots = await asyncio.to_thread(needed, engine.reader, project)
        store.reopen()  # or libgit2's cache would hide missing objects
        return inspection, await asyncio.to_thread(inspection.losses, snapshots.values())

    if repair is not Repair.NOTHING and not store.path.exists():
        await asyncio.to_thread(ObjectStore.create, store.path)
    inspection, losses = await inspect()
    if (bad := len(inspection.bad)) and repair is not Repair.NOTHING:
        await worker.post(partial(_store_again, inspection.bad))
        inspection, losses = await inspect()
        if losses:  # git skips a damaged copy in a pack, but libgit2 does not
            with suppress(StoreError):
                await packer.pack(project, progress)
                inspection, losses = await inspect()
        if (regained := bad - len(inspection.bad)) > 0:
            message = f"Stored {plural(regained, 'lost object')} again, from the project."
            yield Finding("store", Verdict.REPAIRED, message)
    if losses:
        message = _describe(engine.reader, project, losses)
        if repair is not Repair.FULLY:
            fix = "Give those files up, so that the rest of each checkpoint restores."
            hint = f"If you have a backup of {store.path}, copy its objects back."
            yield Finding("store", Verdict.PROBLEM, message, hint, fix)
            return
        await _give_up(engine, worker, losses, progress)
        yield Finding("store", Verdict.REPAIRED, f"{message} The rest can be restored.")
    found = await (mismatch if repair is Repair.NOTHING else reconcile)(engine, project)
    if found.unheld and repair is Repair.NOTHING:
        yield Finding("store", Verdict.PROBLEM, f"{plural(len(found.unheld), 'ref')} missing.")
    elif found.unheld:
        yield Finding("store", Verdict.REPAIRED, f"Wrote {plural(len(found.unheld), 'ref')} again.")
    yield Finding("store", Verdict.OK, f"Every checkpoint reads back from {store.path}.")


async def _store_again(bad: dict[str, str], folder: WorkingFolder) -> None:
    store = folder.store

    def mend() -> None:
        for number, (identifier, path) in enumerate(bad.items()):
            with suppress(FileNotFoundError):
                os.unlink(store.loose_file(identifier))
            for data in _likely_bytes(folder.root, path, identifier, number < GIT_LOOKUPS):
                if object_id("blob", data) == identifier:
                    store.write_loose(identifier, "blob", data)
                    break
        store.reopen()

    await folder.close()
    await asyncio.to_thread(mend)
    await folder.look(full=True)  # this rewrites the trees of the current files
    await asyncio.to_thread(store.flush)


def _likely_bytes(root: Path, path: str, blob: str, ask_git: bool) -> Iterator[bytes]:
    with suppress(OSError):
        if (root / path).is_file():
            yield (root / path).read_bytes()
    if ask_git and (data := ask(root, "cat-file", "blob", blob)) is not None:
        yield data


async def _give_up(
    engine: Engine, worker: FolderWorker, losses: dict[str, set[str]], progress: OnProgress
) -> None:
    store = worker.store
    inspection = Inspection(store, progress)

    @cache
    def remains(snapshot: str) -> str | None:
        if snapshot not in losses:
            return snapshot
        with suppress(StoreError):  # if its listing is lost, the whole snapshot is dropped
            rest = Purger(store, losses[snapshot], LOST).without(snapshot)
            return None if inspection.losses([rest]) else rest
        return None

    await asyncio.to_thread(lambda: list(map(remains, losses)))
    await rewrite_history(
        engine, worker, remains, lambda tx: tx.publish(TimelineChanged(project=worker.project))
    )
    await reconcile(engine, worker.project)


def _describe(reader: Reader, project: str, losses: dict[str, set[str]]) -> str:
    ids = [short(id) for id, snapshot, _, _ in snapshots_in(reader, project) if snapshot in losses]
    paths = sorted({path or "all files" for lost in losses.values() for path in lost})
    return f"Lost {some(paths)} from {plural(len(ids), 'checkpoint')} ({some(ids)})."
