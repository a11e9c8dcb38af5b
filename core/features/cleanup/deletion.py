"""Permanently deleting a session."""

import asyncio
from functools import partial

from ...db import cleanup as queries
from ...db.branches import rename_if_prompt_is_gone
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
from .guarded_stores import drop_session
from .packing import Packer
from .removal import Mode, Removal
from .requests import DeleteSession


async def delete(packer: Packer, request: DeleteSession, progress: OnProgress) -> Deletion:
    engine, id = packer.engine, request.id
    session = engine.reader.get(Session, id)
    deletion = _describe(engine.reader, id, _is_open(engine, id), request.force)
    if request.dry_run:
        return deletion
    # The session itself goes last, so that deleting it again finishes an interrupted deletion.
    others = {each.project for each in engine.reader.all(Checkpoint, session=id)} - {
        session.project
    }
    for project in (*sorted(others), session.project):
        await engine.clean(project, partial(_erase, packer, request, project, progress))
    return deletion


async def _erase(
    packer: Packer, request: DeleteSession, project: str, progress: OnProgress
) -> None:
    """Erase a session's checkpoints in one project and, if it began there, the session."""
    engine, id = packer.engine, request.id
    removal = Removal(await engine.folders.store(project), Mode.ERASE)
    removed = engine.reader.all(Checkpoint, session=id, project=project)
    used = {engine.reader.get(Session, id).folder, *(each.folder for each in removed)}

    def save(is_open: bool, tx: Transaction) -> None:
        session = tx.get(Session, id)
        if blocked := _describe(tx, id, is_open, request.force).blocked:
            raise RefusedError(blocked)
        began_here = session.project == project
        for conversation in tx.all(Conversation, session=id) if began_here else ():
            queries.return_conversation(tx, conversation)
        erased = tx.all(Checkpoint, session=id, project=project)
        removal.apply(tx, erased)
        rename_if_prompt_is_gone(tx, project, [each.id for each in erased])
        if began_here:
            queries.delete_session(tx, session)
        queries.begin_erasing(tx, project)
        tx.publish(SessionChanged(project=project, session=id))
        tx.publish(TimelineChanged(project=project))

    async def erase(folders: list[LockedFolder]) -> None:
        await engine.write(partial(save, _is_open(engine, id)), durable=True)
        # Authorship may start from a deleted checkpoint, so reset it, unless a turn is running.
        for folder in (each for each in folders if each.id in used):
            if not any(each.working for each in engine.conversations.all(folder.id)):
                folder.restart_from_head()

    await asyncio.to_thread(removal.prepare, engine.reader, removed)
    await engine.lock_project(project, erase)
    reach("delete.committed")
    await drop_session(engine, project, id)
    await packer.pack(project, progress)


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
    if any(not (loss.lost or loss.rebuildable) for each in checkpoints for loss in each.losses):
        warnings.append(
            "The guarded files that it destroyed can then come back only through an earlier "
            "checkpoint of another session."
        )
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
