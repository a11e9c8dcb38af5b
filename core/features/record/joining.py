"""Joining timelines that were recorded apart: a project's own, or its worktrees'."""

import asyncio
import shutil
from collections.abc import Callable
from functools import partial

from ...db.branches import move_to_branch
from ...db.checkpoints import head_of, start_of
from ...db.folders import folders_of
from ...db.joining import move_folder_rows, move_project
from ...db.transaction import Transaction
from ...disk import store_errors
from ...engine.authorship import UNKNOWN
from ...engine.checkpoints import change_of, move_head
from ...engine.engine import Engine, Job
from ...engine.locked_folder import LockedFolder
from ...gitstate.folders import copy_into
from ...gitstate.store import StateStore
from ...model.errors import RefusedError
from ...model.events import TimelineChanged
from ...model.records import Branch, Checkpoint, Folder
from ...objects.joining import copy_store
from ...objects.snapshots import compare
from ...objects.store import ObjectStore
from ..cleanup.guarded_stores import join_stores
from ..sharing.notes import add_notes, read_notes


async def join_projects(
    engine: Engine,
    source: str,
    target: str,
    name: str,
    then: Callable[[Transaction], None],
    finish: Job[None] | None = None,
) -> None:
    """Move a project into another, and apply `then` in the same transaction.

    The source's `main` branch is called `name`. With one project, it only applies `then`.
    `finish` runs once the folders are unlocked, before any cleanup can see the joined rows.
    """
    old, store = await engine.folders.store(source), await engine.folders.store(target)

    git_states = engine.home.git_states(source)

    def copy() -> None:
        copy_store(old, store)
        StateStore.at(git_states).wait_for_copies()
        with store_errors("copy the saved states of git"):
            copy_into(git_states, engine.home.git_states(target))
        for notes in old.path.glob("*.json"):
            add_notes(store.path / notes.name, read_notes(notes, tuple))

    def save(locked: list[LockedFolder], tx: Transaction) -> None:
        if source != target:
            if not {each.id for each in folders_of(tx, source)} <= {each.id for each in locked}:
                raise RefusedError("A worktree was added meanwhile.", "Try again.")
            move_project(tx, source, target, name)
        then(tx)
        tx.publish(TimelineChanged())

    async def join(locked: list[LockedFolder]) -> None:
        if source != target:
            await asyncio.to_thread(copy)
        heads = [folder.head() for folder in locked]
        await engine.write(partial(save, locked), durable=True)
        for folder in locked:
            folder.location.update(engine.reader.get(Folder, folder.id), store)
        for folder, head in zip(locked, heads, strict=True):
            await folder.replace_snapshots(lambda same: same)  # reopens it, on its new store
            if head is None:
                folder.restart_from_head()
        if source != target:
            with store_errors("delete a store that has been copied"):
                await asyncio.to_thread(shutil.rmtree, old.path)
                if git_states.exists():
                    await asyncio.to_thread(shutil.rmtree, git_states)

    async def lock(projects: list[str], locked: list[LockedFolder]) -> None:
        if not projects:
            return await join(locked)
        first, *rest = projects
        return await engine.lock_project(first, lambda more: lock(rest, locked + more))

    async def hold_off_cleanup(projects: list[str]) -> None:
        if projects:
            await engine.clean(projects[0], partial(hold_off_cleanup, projects[1:]))
            return
        await lock(both, [])
        if finish:
            await finish()

    both = sorted({source, target})  # in one order, so that two joins cannot deadlock
    await hold_off_cleanup(both)


async def join_folders(engine: Engine, old: Folder, new: Folder, name: str) -> None:
    """Give a folder that has a timeline the one that it had under an earlier name."""
    store = await engine.folders.store(old.project)

    def join(tx: Transaction) -> None:
        last, first = head_of(tx, old.id), start_of(tx, new.id)
        if last and first and first.parent is None and last.seq < first.seq:
            _continue_from(tx, store, last, first)
        if last and head_of(tx, new.id) is None:
            move_head(tx, new.id, last.id)
        move_head(tx, old.id, None)
        move_folder_rows(tx, old, new)

    async def join_guard_stores() -> None:
        await join_stores(engine, *[await engine.folders.of(each.id) for each in (old, new)])

    await join_projects(engine, new.project, old.project, name, join, join_guard_stores)


def _continue_from(
    tx: Transaction, store: ObjectStore, last: Checkpoint, first: Checkpoint
) -> None:
    """Make `first` follow `last`, so that blame and bisect reach back through both."""
    if last.snapshot is None or first.snapshot is None:
        return
    differences = compare(store, last.snapshot, first.snapshot)
    tx.insert_new(*(change_of(first.id, each, UNKNOWN) for each in differences))
    tx.update(Checkpoint, first.id, parent=last.id)
    own = {"project": first.project, "name": first.branch}
    tx.update_all(Branch, own, parent=last.id)
    earlier = {"project": last.project, "name": last.branch, "tip": last.id}
    if tx.first(Branch, **earlier) and (branch := tx.first(Branch, **own)):
        move_to_branch(tx, first, last.branch)
        tx.update_all(Branch, earlier, tip=branch.tip)
        tx.delete(Branch, **own)
