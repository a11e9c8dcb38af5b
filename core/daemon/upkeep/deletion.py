"""Deleting a session for good."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...db import transcripts
from ...db.reader import Reader
from ...db.writer import Transaction
from ...model.errors import RefusedError
from ...model.records import (
    OUTSIDE,
    Checkpoint,
    Chunk,
    Conversation,
    Operation,
    Session,
    now,
    short,
)
from ...model.reports import Deletion, Progress
from ...model.states import SessionState
from ...stages import reach
from ...text import plural
from ..station import Station
from .holds import between_requests
from .removal import AMONG, Removal, Way

if TYPE_CHECKING:
    from ..services import Daemon

AT_WORK = (SessionState.RUNNING, SessionState.PAUSED, SessionState.QUEUED)


async def delete(
    daemon: "Daemon", id: str, dry_run: bool, force: bool, progress: Callable[[Progress], None]
) -> Deletion:
    reader = daemon.reader
    session = reader.get(Session, id)
    await daemon.recorder.catch_up(session.folder)
    if dry_run:
        return _describe(daemon, id, force)
    store = await daemon.stations.store(session.project)
    removal, own = Removal(reader, store, Way.ERASE), "session = ? ORDER BY seq"
    async with daemon.upkeep.turn(session.project):
        await removal.rehearse(reader.where(Checkpoint, own, id))
        async with between_requests(daemon, session.project) as stations:
            station = next(each for each in stations if each.id == session.folder)
            async with station.lock:
                await station.drain()
                async with daemon.writer.transaction(durable=True) as write:
                    deletion = _describe(daemon, id, force)
                    if deletion.blocked:
                        raise RefusedError(deletion.blocked)
                    await removal.apply(write, reader.where(Checkpoint, own, id))
                    await _delete_rows(daemon, write, session)
                    await begin_erasing(write, session.project)
                _follow_head(station)
        reach("delete.committed")
        daemon.publish("session", project=session.project, session=id)
        daemon.publish("changed", project=session.project)
        await daemon.upkeep.pack(session.project, progress)
    return deletion


async def begin_erasing(write: Transaction, project: str) -> None:
    sql = """INSERT INTO cleanups (project, erasing, erased_at) VALUES (?1, 1, ?2)
             ON CONFLICT DO UPDATE SET erasing = 1, erased_at = ?2"""
    await write.execute(sql, project, now())


def _describe(daemon: "Daemon", id: str, force: bool) -> Deletion:
    reader = daemon.reader
    session = reader.get(Session, id)
    count, pins = reader.rows(
        "SELECT count(*), total(pinned) FROM checkpoints WHERE session = ?", id
    )[0]
    blocked = None
    attended = any(each.session == id and not each.gone for each in daemon.recorder.attendees())
    if attended or session.state in AT_WORK:
        blocked = f"Session {short(id)} is still open. Quit its agent or end it first."
    elif (session.pinned or pins) and not force:
        what = "is pinned" if session.pinned else f"has {plural(int(pins), 'pinned checkpoint')}"
        blocked = f"Session {short(id)} {what}. Take that off first, or delete it with --force."
    warnings = []
    saved = "safety IN (SELECT id FROM checkpoints WHERE session = ?) AND reverses IS NULL"
    if operations := reader.where(Operation, saved, id):
        warnings.append(f"{plural(len(operations), 'restore')} can no longer be undone.")
    sharers = """SELECT id FROM sessions WHERE forked_from = ?1 AND conversation IS NOT NULL"""
    if found := [short(row[0]) for row in reader.rows(sharers, id)]:
        warnings.append(f"Its conversation lives on in what continued it: {', '.join(found)}.")
    paths = {each.path for each in reader.all(Conversation, session=id) if each.path}
    return Deletion(
        session=id,
        title=session.title,
        checkpoints=count,
        warnings=tuple(warnings),
        agent_files=tuple(sorted(paths)),
        blocked=blocked,
    )


async def _delete_rows(daemon: "Daemon", write: Transaction, session: Session) -> None:
    reader, gone = daemon.reader, []
    for conversation in reader.all(Conversation, session=session.id):
        daemon.transcripts.forget(conversation.id)
        if not await _hand_back(reader, write, conversation):
            gone.append(conversation.id)
    await write.execute(
        f"""UPDATE checkpoints SET conversation = NULL, position = NULL, anchor = NULL,
            out_of_step = 0 WHERE conversation {AMONG}""",
        gone,
    )
    for table in ("sessions", "operations"):
        sql = f"UPDATE {table} SET conversation = NULL WHERE conversation {AMONG}"
        await write.execute(sql, gone)
    # A session that took over this one's task has cached an account of its runs.
    heirs = "SELECT session FROM runs WHERE task IN (SELECT task FROM runs WHERE session = ?)"
    await write.execute(f"DELETE FROM context_caches WHERE session IN ({heirs})", session.id)
    sql = "UPDATE sessions SET forked_from = ? WHERE forked_from = ?"
    await write.execute(sql, reader.get(Session, session.id).forked_from, session.id)
    await write.execute("UPDATE changes SET author = ? WHERE author = ?", OUTSIDE, session.id)
    await write.execute("DELETE FROM sessions WHERE id = ?", session.id)


async def _hand_back(reader: Reader, write: Transaction, conversation: Conversation) -> bool:
    """Return a conversation that was taken over from a failed session, as that one left it."""
    lived = "conversation = ? AND run IS NOT NULL AND session {} ? ORDER BY seq {}"
    key = conversation.id, conversation.session
    last = reader.first_where(Checkpoint, lived.format("!=", "DESC"), *key)
    if last is None:
        return False
    await write.update(Conversation, conversation.id, session=last.session, tip=last.id, pid=None)
    first = reader.first_where(Checkpoint, lived.format("=", ""), *key)
    if first and first.seq > last.seq and first.position is not None:
        await _truncate(reader, write, conversation.id, max(first.position, last.position or 0))
    return True


async def _truncate(reader: Reader, write: Transaction, conversation: str, end: int) -> None:
    beyond = "conversation = ?1 AND file = '' AND start + size > ?2"
    split = reader.first_where(Chunk, f"{beyond} AND start < ?2", conversation, end)
    await write.execute(f"DELETE FROM chunks WHERE {beyond}", conversation, end)
    if split:
        kept = await asyncio.to_thread(transcripts.unpack, split)
        packed = transcripts.pack(conversation, split.file, split.start, kept[: end - split.start])
        await write.insert(packed)
    # A subagent's offsets are in a file of its own, so it goes by the call that started it.
    await write.execute(
        """DELETE FROM messages WHERE conversation = ?1 AND iif(subagent IS NULL, start >= ?2,
               subagent IN (SELECT call FROM messages
                            WHERE conversation = ?1 AND subagent IS NULL AND start >= ?2))""",
        *(conversation, end),
    )
    await write.execute(
        """DELETE FROM chunks WHERE conversation = ?1 AND file != '' AND NOT EXISTS (
               SELECT 1 FROM messages WHERE conversation = ?1 AND subagent IS NOT NULL)""",
        conversation,
    )
    await write.execute(
        """UPDATE checkpoints SET position = ?2, anchor = NULL
           WHERE conversation = ?1 AND position > ?2""",
        *(conversation, end),
    )


def _follow_head(station: Station) -> None:
    """The ledger may begin at a deleted checkpoint. One that is in use keeps its authors."""
    if not any(attendee.working for attendee in station.daemon.recorder.attendees(station.id)):
        head = station.head()
        station.ledger.restart(head.snapshot if head else None)
        station.lease_ledger()
