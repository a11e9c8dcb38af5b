"""Permanently deleting a session."""

import asyncio

from ...db import cleanup as queries
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...engine.locked_folder import LockedFolder
from ...model.errors import RefusedError
from ...model.events import SessionChanged, TimelineChanged
from ...model.records import Checkpoint, Conversation, Session, short
from ...model.reports import Deletion, OnProgress
from ...model.states import AT_WORK
from ...stages import reach
from ...text import plural
from .packing import Packer
from .removal import Mode, Removal
from .requests import DeleteSession


async def delete(packer: Packer, request: DeleteSession, progress: OnProgress) -> Deletion:
    engine, id = packer.engine, request.id
    session = engine.reader.get(Session, id)
    if request.dry_run:
        return _describe(engine.reader, id, _is_open(engine, id), request.force)
    worker = await engine.folders.of(session.folder)
    removal = Removal(worker.store, Mode.ERASE)

    async def erase(folder: LockedFolder) -> Deletion:
        is_open = _is_open(engine, id)

        def save(tx: Transaction) -> Deletion:
            deletion = _describe(tx, id, is_open, request.force)
            if deletion.blocked:
                raise RefusedError(deletion.blocked)
            for conversation in tx.all(Conversation, session=id):
                queries.return_conversation(tx, conversation)
            removal.apply(tx, tx.all(Checkpoint, session=id))
            queries.delete_session(tx, tx.get(Session, id))
            queries.begin_erasing(tx, session.project)
            tx.publish(SessionChanged(project=session.project, session=id))
            tx.publish(TimelineChanged(project=session.project))
            return deletion

        deletion = await folder.write(save, durable=True)
        # Authorship may start from a deleted checkpoint, so reset it, unless a turn is running.
        if not any(each.working for each in engine.conversations.all(folder.id)):
            folder.restart_from_head()
        return deletion

    async def run() -> Deletion:
        removed = engine.reader.all(Checkpoint, session=id)
        await asyncio.to_thread(removal.prepare, engine.reader, removed)
        deletion = await engine.lock(worker, erase)
        reach("delete.committed")
        await packer.pack(session.project, progress)
        return deletion

    return await engine.clean(session.project, run)


def _is_open(engine: Engine, session: str) -> bool:
    return any(not each.gone for each in engine.conversations.all(session=session))


def _describe(reader: Reader, id: str, is_open: bool, force: bool) -> Deletion:
    session, checkpoints = reader.get(Session, id), reader.all(Checkpoint, session=id)
    pins, blocked, warnings = sum(each.pinned for each in checkpoints), None, []
    if is_open or session.state in AT_WORK:
        blocked = f"Session {short(id)} is still open. Quit its agent or end it first."
    elif (session.pinned or pins) and not force:
        what = "is pinned" if session.pinned else f"has {plural(pins, 'pinned checkpoint')}"
        blocked = f"Session {short(id)} {what}. Take that off first, or delete it with --force."
    if operations := queries.operations_saved_in(reader, id):
        warnings.append(f"{plural(len(operations), 'restore')} can no longer be undone.")
    if found := [short(s.id) for s in reader.all(Session, forked_from=id) if s.conversation]:
        warnings.append(f"Its conversation lives on in what continued it: {', '.join(found)}.")
    paths = {each.path for each in reader.all(Conversation, session=id) if each.path}
    return Deletion(
        session=id,
        title=session.title,
        checkpoints=len(checkpoints),
        warnings=tuple(warnings),
        agent_files=tuple(sorted(paths)),
        blocked=blocked,
    )
