"""Handlers for commits, and recovery after a client that died in one."""

import asyncio
import os
from functools import partial
from pathlib import Path

from ...db.checkpoints import files_of
from ...db.transaction import Transaction
from ...disk import store_errors
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.locked_folder import LockedFolder
from ...engine.working_folder import WorkingFolder
from ...gitstate.state import Changes
from ...gitstate.store import Lease
from ...model.errors import at_work
from ...model.records import Checkpoint, Kind, Operation, Watch, now
from ...model.review import Acceptance
from ...objects.snapshots import compare
from ...protocol.requests import Call, Routes
from ...workspace.roots import repository_of
from ..restore import previews
from ..restore.intent import Intent
from ..restore.safety import safety_checkpoint
from ..review.handlers import add_acceptances
from .journal import Journal, all_journals, conclude, journal_path
from .requests import AcceptCommitted, BeginCommit, Begun, EndCommit, WatchCommit

routes = Routes[Engine]()

WATCH_SECONDS = 0.2


@BeginCommit.handler(routes)
async def begin(engine: Engine, request: BeginCommit, call: Call) -> Begun:
    worker, callers = await engine.folders.at(call.root), _callers(engine, request.processes)
    working = {each.session for each in engine.conversations.all(worker.id) if each.working}
    awaited = working if request.waits_for is None else working.intersection(request.waits_for)
    if awaited - callers and (cause := previews.blocker(engine, worker, only_turns=True)):
        raise at_work(cause, pausable=False)

    async def save(folder: LockedFolder) -> str:
        await folder.look(full=True, progress=call.progress)
        head = folder.head()
        assert head is not None, "there are changes to commit"
        command = partial(
            safety_checkpoint, folder.observe(), Intent("commit", request.summary, head, None), None
        )
        return (await folder.write(command, durable=True)).id

    async def is_in_a_hook(folder: WorkingFolder) -> bool:
        return any(each.pid in request.processes for each in folder.git.committers.hooks)

    by_agent = bool(callers) or await worker.request(is_in_a_hook)
    return Begun(None if request.dry_run else await engine.lock(worker, save), by_agent)


@WatchCommit.handler(routes)
async def watch(engine: Engine, request: WatchCommit, call: Call) -> None:
    worker = await engine.folders.at(call.root)
    engine.spawn(_end_if_abandoned(engine, journal_path(engine.home, worker.id, request.id)))


@EndCommit.handler(routes)
async def end(engine: Engine, request: EndCommit, call: Call) -> tuple[str, ...]:
    worker = await engine.folders.at(call.root)
    return await _end(engine, worker, journal_path(engine.home, worker.id, request.id))


@AcceptCommitted.handler(routes)
async def accept_committed(engine: Engine, request: AcceptCommitted, call: Call) -> None:
    async def users_own(folder: WorkingFolder) -> list[str]:
        return await asyncio.to_thread(folder.git.committers.by_user)

    def accept(tx: Transaction) -> None:
        for commit in commits:
            if not tx.first(Acceptance, decision=commit, folder=worker.id):
                add_acceptances(tx, worker.id, commit, request.lines[commit])

    worker = await engine.folders.at(call.root)
    if commits := [each for each in await worker.request(users_own) if each in request.lines]:
        await engine.write(accept, durable=True)


def resume(engine: Engine) -> None:
    for path in all_journals(engine.home):
        engine.spawn(_end_if_abandoned(engine, path))


def _callers(engine: Engine, pids: list[int]) -> set[str]:
    """The sessions whose tool call may have started these processes."""
    return {each.session for each in engine.reader.all(Watch) if each.pid in pids} | {
        each.session
        for each in engine.conversations.all()
        if (each.calls or each.background) and (not each.process or each.process.pid in pids)
    }


async def _end_if_abandoned(engine: Engine, path: Path) -> None:
    while journal := await asyncio.to_thread(Journal.load, path):
        if not any(process.alive() for process in journal.processes):
            await _end(engine, await engine.folders.of(journal.folder), path)
            return
        await asyncio.sleep(WATCH_SECONDS)


async def _end(engine: Engine, worker: FolderWorker, path: Path) -> tuple[str, ...]:
    async def work(folder: LockedFolder) -> tuple[str, ...]:
        if (journal := await asyncio.to_thread(Journal.load, path)) is None:
            return ()
        if repository_of(folder.root):
            await asyncio.to_thread(conclude, engine.home, folder.root, journal, os.environ)
        snapshot, changed = (await folder.look()).snapshot, []
        if safety := engine.reader.find(Checkpoint, journal.safety):
            changed = await asyncio.to_thread(compare, folder.store, files_of(safety), snapshot)
            if journal.changes and not engine.reader.find(Operation, journal.id):
                lease = await asyncio.to_thread(_save, folder, journal.changes)
                await folder.write(partial(_record, worker, journal, lease), durable=True)
                await engine.checkpoint(folder, safety.session, Kind.MANUAL, journal.summary)
        await asyncio.to_thread(path.unlink)
        return tuple(each.path for each in changed)

    return await engine.lock(worker, work)


def _save(folder: LockedFolder, changes: Changes) -> Lease:
    store = folder.git.of_repository().store
    with store_errors("save git's state"), store.lock:
        lease = store.lease(store.save_changes([changes]))
    store.flush()
    return lease


def _record(worker: FolderWorker, journal: Journal, changes: Lease, tx: Transaction) -> None:
    operation = Operation(
        id=journal.id,
        folder=worker.id,
        kind="commit",
        summary=journal.summary,
        created_at=now(),
        safety=journal.safety,
        head=journal.safety,
        paths=(),
        git_changes=changes.documents[0],
        done=True,
    )
    tx.insert(operation)
    add_acceptances(tx, worker.id, operation.id, journal.lines)
