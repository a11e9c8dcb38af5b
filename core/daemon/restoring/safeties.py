"""The checkpoint that holds what a change to the folder replaces: files and conversation."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...model.records import Checkpoint, Folder, Kind, Operation, Session
from ...objects.snapshots import compare
from ...workspace.folder import Plan
from ..checkpoints import own_session, record, sight
from ..station import Station
from .continuations import said_so_far, session_for

if TYPE_CHECKING:
    from .restores import Intent


def session_moved(station: Station, intent: "Intent") -> str | None:
    if intent.session or not intent.moves_conversation:
        return intent.session
    found = session_for(station.daemon.reader, station.id, intent.target.conversation)
    return found.id if found else None


def session_moved_by(station: Station, operation: Operation) -> str | None:
    """After a crash: the session whose conversation is on both sides of the operation."""
    reader = station.daemon.reader
    before, after = (
        session_for(reader, station.id, reader.get(Checkpoint, side).conversation)
        for side in (operation.safety, operation.head)
    )
    return after.id if operation.moves_conversation and after and after == before else None


async def safety_checkpoint(
    station: Station, intent: "Intent", plan: Plan | None, moved: str | None
) -> Checkpoint:
    reader, head = station.daemon.reader, station.head()
    snapshot, label = plan.safety if plan else station.ledger.seen, f"Before: {intent.summary}"
    if head is None:
        session = await own_session(station)
        return await record(station, sight(station, snapshot), Kind.SAFETY, label, session)
    session, said = head.session, head
    if intent.moves_conversation:
        session, said = _conversation_left(station, head, moved)
    # Going to and fro should not pile up checkpoints that all hold the same thing.
    where = """kind = 'safety' AND (id = ?1 OR parent = ?1) AND snapshot = ?2 AND +folder = ?3
               AND +conversation IS ?4 AND position IS ?5"""
    held = snapshot, station.id, said.conversation, said.position
    if same := reader.first_where(Checkpoint, where, head.id, *held):
        await asyncio.to_thread(station.store.flush)
        sight(station)
        await station.daemon.writer.update(Folder, station.id, head=same.id)
        return same
    return await record(station, sight(station, snapshot), Kind.SAFETY, label, session, said=said)


def _conversation_left(
    station: Station, head: Checkpoint, moved: str | None
) -> tuple[str, Checkpoint]:
    """The session for a safety checkpoint, and the conversation that an undo is to give back.

    The head may be another session's, or from earlier in this one's conversation.
    """
    reader = station.daemon.reader
    owner = reader.find(Session, moved) or session_for(reader, station.id, head.conversation)
    said = said_so_far(reader, owner, head) if owner else None
    if not (owner and said):
        return head.session, head
    # An export of one session must not take another's conversation along.
    return head.session if said.conversation == head.conversation else owner.id, said


async def save_late_writes(station: Station, operation: Operation, snapshot: str) -> Operation:
    """A file that changed between the plan and its write gets a second safety checkpoint.

    The first stays as it is, since an earlier operation may rest on it too.
    """
    first = station.daemon.reader.get(Checkpoint, operation.safety)
    if first.snapshot == snapshot:
        return operation
    station.ledger.restart(first.snapshot)
    sighting = sight(station, snapshot)
    second = await record(station, sighting, Kind.SAFETY, first.label, first.session, after=first)
    station.ledger.restart(snapshot)
    head = operation.head if operation.moves_head else second.id
    paths = operation.paths
    if paths is not None:  # a file that came late into a folder went with it
        late = await asyncio.to_thread(compare, station.store, first.snapshot, snapshot)
        paths = tuple(dict.fromkeys([*paths, *(each.path for each in late)]))
    async with station.daemon.writer.transaction(durable=True) as write:
        await write.update(Operation, operation.id, safety=second.id, head=head, paths=paths)
    return replace(operation, safety=second.id, head=head, paths=paths)
