"""Recovering stores that are missing from the database. Their refs still hold the files."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...db.branches import start_branch
from ...db.checkpoints import head_of, latest_seq
from ...db.transaction import Transaction
from ...engine.authorship import UNKNOWN
from ...engine.checkpoints import change_of, commit_message, move_head, ref_name
from ...engine.counts import count_changes
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.locked_folder import LockedFolder
from ...engine.transitions import agentless_session
from ...model.events import TimelineChanged
from ...model.findings import Finding, Repair, Verdict
from ...model.records import Checkpoint, Folder, Kind
from ...objects.store import TREE_MODE, ObjectStore
from ...text import plural

_LONG_AGO = "1970-01-01T00:00:00.000+00:00"
_MESSAGE = re.compile(rf"\n\n({'|'.join(Kind)}): (.*)\n\nTaken: (\S+)\n$", re.DOTALL)


class Found(NamedTuple):
    at: str
    id: str
    kind: Kind
    label: str
    snapshot: str


async def check_lost_stores(engine: Engine, root: Path, repair: Repair) -> AsyncIterator[Finding]:
    known = {engine.home.store(folder.project) for folder in engine.reader.all(Folder)}
    for path in sorted(set(engine.home.path.glob("projects/*.git")) - known):
        with suppress(FileNotFoundError):
            if (path / "description").read_bytes() != os.fsencode(f"{root}\n"):
                continue
            orphan = ObjectStore(path)
            if not (found := await asyncio.to_thread(_checkpoints_in, orphan)):
                continue
            count = plural(len(found), "checkpoint")
            if repair is Repair.FULLY:
                worker = await engine.folders.at(root)
                job = partial(_import_checkpoints, engine, worker, orphan, found)
                branch = await engine.clean(worker.project, job)
                await asyncio.to_thread(shutil.rmtree, path)
                yield Finding("store", Verdict.REPAIRED, f"Brought back {count}, as {branch}.")
            else:
                message = f"{path} holds {count} of this project that the database has lost."
                fix = "Bring their files back into the timeline, without conversations."
                yield Finding("store", Verdict.PROBLEM, message, fix=fix)


def _checkpoints_in(orphan: ObjectStore) -> list[Found]:
    found = []
    for name, commit in orphan.refs.read().items():
        if name.startswith(ref_name("")):
            words = _MESSAGE.search(orphan.read(commit)[1].decode(errors="replace"))
            kind, label, at = words.groups() if words else (Kind.MANUAL, "", _LONG_AGO)
            identifier = name.removeprefix(ref_name(""))
            found.append(Found(at, identifier, Kind(kind), label, orphan.tree_of(commit)))
    return sorted(found)


async def _import_checkpoints(
    engine: Engine, worker: FolderWorker, orphan: ObjectStore, found: list[Found]
) -> str:
    """Import the checkpoints as one branch in time order, as their parents are unknown."""
    store = worker.store
    found = [each for each in found if not engine.reader.find(Checkpoint, each.id)]
    if not found:
        return "before"

    def copy(identifier: str, is_tree: bool) -> None:
        if not store.has(identifier):
            for mode, _, raw in orphan.read_tree(identifier) if is_tree else ():
                copy(raw.hex(), mode == TREE_MODE)
            store.write(*orphan.read(identifier))

    def hold() -> None:
        for each in found:
            copy(each.snapshot, True)
            message = commit_message(each.kind, each.label, each.at)
            store.hold(ref_name(each.id), each.snapshot, message)
        store.flush()

    def save(tx: Transaction) -> str:
        branch = start_branch(tx, worker.project, None, found[-1].id).name
        session = agentless_session(tx, worker.record)
        for parent, each in zip([None, *found], found, strict=False):
            base = parent.snapshot if parent else None
            differences, counts = count_changes(store, base, each.snapshot)
            checkpoint = Checkpoint(
                id=each.id,
                seq=latest_seq(tx) + 1,
                project=worker.project,
                folder=worker.id,
                parent=parent.id if parent else None,
                session=session,
                branch=branch,
                kind=each.kind,
                label=each.label,
                created_at=each.at,
                snapshot=each.snapshot,
                base=base,
                **counts,
            )
            tx.insert(checkpoint)
            tx.insert(*(change_of(each.id, d, UNKNOWN) for d in differences))
        if head_of(tx, worker.id) is None:
            move_head(tx, worker.id, found[-1].id)
        tx.publish(TimelineChanged(project=worker.project))
        return f"branch {branch}"

    async def add(folder: LockedFolder) -> str:
        is_new, branch = folder.head() is None, await folder.write(save, durable=True)
        if is_new:
            folder.restart_from_head()
        return branch

    await asyncio.to_thread(hold)
    return await engine.lock(worker, add)
