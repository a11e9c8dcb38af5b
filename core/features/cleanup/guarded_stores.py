"""Work on whole guard stores: `gc`, purging, deleting a session, and those of deleted folders.

Call these within `Engine.clean`.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from ...db.cleanup import guard_points
from ...db.folders import all_purged_paths, folders_of
from ...disk import store_errors
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.working_folder import WorkingFolder
from ...guard.copying_stores import StoreCopier
from ...guard.purging import PurgedPaths, erase, needs_erasing
from ...guard.store import GuardStore, WritableStore, has_store, store_path
from ...model.guarded import GuardedCollection
from ...workspace import access
from ...workspace.names import folding_of
from .guarded import DAY, GuardBudget
from .guarded_losses import correct_losses

_GONE = "folder-gone"
"""A file in the store, dated when its folder was first found to be gone."""


async def stores_of(engine: Engine, project: str) -> AsyncIterator[tuple[FolderWorker, Path]]:
    for folder in folders_of(engine.reader, project):
        if has_store(path := store_path(engine.home.folder_state(folder.id))):
            yield await engine.folders.of(folder.id), path


async def collect_guarded(
    engine: Engine, project: str, older_than: float | None, dry_run: bool
) -> GuardedCollection:
    done = GuardedCollection(bytes_after=None if dry_run else 0)
    async for worker, _ in stores_of(engine, project):
        worker.check_config()  # never drop by a default that the user meant to change
        budget = GuardBudget(engine, worker)
        before, dropped = await budget.size(), 0
        expired = is_expired(engine, worker, budget, older_than)
        if dry_run:
            dropped = await budget.most_to_drop(0 if expired else older_than)
        elif expired:
            await remove_store(engine, worker)
        else:
            await budget.notice_deletions()
            await budget.free_users_deletions(grace=0)
            if older_than is not None:
                await budget.drop_older_than(older_than)
            await budget.fit()
            await correct_losses(engine, project, worker.id)
        done = replace(
            done,
            bytes_before=done.bytes_before + before,
            bytes_after=None if dry_run else (done.bytes_after or 0) + await budget.size(),
            budget_bytes=done.budget_bytes + budget.budget,
            versions_dropped=done.versions_dropped + dropped + budget.dropped,
            stores_removed=done.stores_removed + expired,
        )
    return done


def days_gone(store: Path, folder_exists: bool) -> float | None:
    """None if the folder is there."""
    with store_errors("note that a folder is gone"):
        if folder_exists:
            (store / _GONE).unlink(missing_ok=True)
            return None
        with suppress(FileExistsError):
            (store / _GONE).touch(0o600, exist_ok=False)
        return max(time.time() - (store / _GONE).stat().st_mtime, 0) / DAY


def is_expired(
    engine: Engine, worker: FolderWorker, budget: GuardBudget, older_than: float | None = None
) -> bool:
    """Whether the store's folder has been gone for long enough, and has no pin."""
    days, limit = days_gone(budget.path, worker.root.is_dir()), budget.settings.safety_days
    if days is None or days < (limit if older_than is None else min(limit, older_than)):
        return False
    return not any(each.pinned for each in guard_points(engine.reader, worker.id))


async def remove_store(engine: Engine, worker: FolderWorker) -> None:
    async def remove(folder: WorkingFolder) -> None:
        await folder.close()
        with store_errors("remove a deleted folder's guarded files"):
            await asyncio.to_thread(access.remove, store_path(engine.home.folder_state(folder.id)))
            engine.home.review_cache(folder.id).unlink(missing_ok=True)

    await worker.post(remove)
    await correct_losses(engine, worker.project, worker.id)


async def erase_purged(engine: Engine, project: str) -> None:
    if paths := all_purged_paths(engine.reader, project):
        async for worker, path in stores_of(engine, project):
            for left_by_a_repair in path.parent.glob(f"{path.name}.*"):
                await asyncio.to_thread(access.remove, left_by_a_repair)
            await _erase(engine, worker, PurgedPaths(paths, folding_of(worker.root)))


async def _erase(engine: Engine, worker: FolderWorker, purged: PurgedPaths) -> None:
    async def close_and_erase(folder: WorkingFolder) -> None:
        await folder.close()
        await folder.guard.use_store(lambda store: erase(store, purged))

    if await GuardBudget(engine, worker).read(lambda store: needs_erasing(store, purged)):
        await worker.post(close_and_erase)
    await correct_losses(engine, worker.project, worker.id)


async def drop_session(engine: Engine, project: str, session: str) -> None:
    async for worker, _ in stores_of(engine, project):
        await GuardBudget(engine, worker).drop_session(session)


async def join_stores(engine: Engine, old: FolderWorker, new: FolderWorker) -> None:
    """Once `old`'s checkpoints are `new`'s, give it the versions that they can bring back."""
    path = store_path(engine.home.folder_state(old.id))

    def take_in(target: WritableStore) -> bool:
        with closing(GuardStore(path)) as source, store_errors("join two folders' guarded files"):
            if is_earlier := source.database.marks()[1] < target.database.marks()[0]:
                StoreCopier(source, target, new.root).copy_log()
                target.flush()
            return is_earlier

    async def close_and_take_in(folder: WorkingFolder) -> bool:
        await folder.close()
        return await folder.guard.use_store(take_in)

    await old.post(WorkingFolder.close)
    if has_store(path) and await new.post(close_and_take_in):
        await remove_store(engine, old)
    await correct_losses(engine, new.project, new.id)
