"""Checking a folder's guard store, and rebuilding a damaged one from what can be read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path

from ...db.guard import DamagedGuardError
from ...db.guard_upkeep import set_marks
from ...disk import store_errors
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.working_folder import WorkingFolder
from ...guard.copying_stores import StoreCopier, find_damage
from ...guard.store import GuardStore, WritableStore, has_store, store_path
from ...model.findings import Finding, Repair, Verdict
from ...text import plural
from ...workspace import access
from ..cleanup.guarded_losses import correct_losses

CHECK = "guard store"
FIX = "Keeps the versions that can be read, gives up the rest, and copies the current files again."


async def check_guard_store(
    engine: Engine, worker: FolderWorker, repair: Repair
) -> AsyncIterator[Finding]:
    """Call it within `Engine.clean`."""
    path = store_path(engine.home.folder_state(worker.id))

    async def rebuild(folder: WorkingFolder) -> int | None:
        await folder.close()
        lost = await asyncio.to_thread(_rebuild, path, worker.root)
        folder.guard.accept_rebuilt_store()
        return lost

    if not has_store(path):
        return
    if (damage := await asyncio.to_thread(_examine, path)) is None:
        yield Finding(CHECK, Verdict.OK, "Every copy matches its hash.")
    elif repair is not Repair.FULLY:
        message = f"The store of guarded files is damaged: {damage}."
        yield Finding(CHECK, Verdict.PROBLEM, message, fix=FIX)
    else:
        lost = await worker.post(rebuild)
        await correct_losses(engine, worker.project, worker.id)
        outcome = "No earlier version" if lost is None else plural(lost, "copy", "copies")
        outcome += " could be read." if lost is None else " could not be read."
        rebuilt = "Rebuilt the store of guarded files."
        yield Finding(CHECK, Verdict.REPAIRED, rebuilt if lost == 0 else f"{rebuilt} {outcome}")


def _examine(path: Path) -> str | None:
    try:
        with closing(GuardStore(path)) as store:
            return find_damage(store)
    except DamagedGuardError as error:
        return error.message.removeprefix(f"{path / 'guard.db'}: ").rstrip(".")


def _rebuild(path: Path, root: Path) -> int | None:
    """How many copies were lost. None if nothing could be read."""
    # These are inside `held`, where the next daemon removes what a killed one has left.
    new, lost = path / "held" / "rebuilt", None
    with store_errors("rebuild the store of guarded files"):
        access.remove(new)
        with (
            closing(WritableStore(new)) as target,
            suppress(DamagedGuardError),
            closing(GuardStore(path)) as source,
        ):
            set_marks(target.database, *source.database.marks())
            copier = StoreCopier(source, target, root)
            copier.copy_log()
            copier.copy_current_files()
            target.flush()
            lost = copier.lost
        ready, old = path.with_name("guarded.new"), path.with_name("guarded.old")
        for each in (ready, old):
            access.remove(each)
        new.rename(ready)
        path.rename(old)
        ready.rename(path)
        access.remove(old)
    return lost
