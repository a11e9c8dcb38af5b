"""The one path by which turntree changes a user's files.

Plan, take a durable safety checkpoint, write the conversation's fork, apply under a journal, and
only then move the folder's position. A fork that is never made current is a harmless extra file.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..errors import RefusedError, StoreError
from ..model import (
    TURNTREE,
    Checkpoint,
    Conversation,
    Folder,
    Kind,
    Operation,
    Session,
    new_id,
    now,
)
from ..reports import Progress, Restoration
from ..stages import reach
from ..timeline.authorship import Author
from ..workspace.folder import Plan, Target, has_journal
from . import previews
from .checkpoints import own_session, record, sight
from .continuations import Continuation, fork_conversation, said_so_far, session_for
from .rollbacks import paused_in, roll_back
from .station import Station

BLOCKED_HINT = "Wait for it, pause it first with --pause, or go ahead with --force."


@dataclass(frozen=True)
class Intent:
    kind: str
    summary: str
    target: Checkpoint
    files: Callable[[str], Target] | None
    """What the files should become, given the snapshot of them now. It is called from a thread."""
    moves_head: bool = False
    """Whether the folder's position becomes the target. If not, the result is checkpointed."""
    moves_conversation: bool = False
    session: str | None = None
    """Whose conversation moves, if not that of the session which the target's belongs to."""
    reverses: Operation | None = None


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    """The caller's, which says where the agent keeps its conversations. It is never stored."""
    progress: Callable[[Progress], None] | None = None


async def perform(station: Station, intend: Callable[[], Intent], options: Options) -> Restoration:
    """`intend` is called once the timeline can no longer change under it."""
    if options.dry_run or not paused_in(station) or not (intent := intend()).moves_conversation:
        return await _perform(station, intend, options)
    # Whatever would refuse the restore must do so before the agents are stopped.
    preview = await _perform(station, intend, Options(True, options.force, options.env))
    if preview.blocked and not options.force:
        raise RefusedError(preview.blocked, BLOCKED_HINT)
    return await roll_back(station, intent.target, lambda: _perform(station, intend, options))


async def _perform(station: Station, intend: Callable[[], Intent], options: Options) -> Restoration:
    await station.daemon.recorder.catch_up(station.id)
    await station.daemon.watches.catch_up()
    async with station.exclusive():
        await finish_interrupted(station)
        intent = intend()
        blocked = previews.blocker(station, stopping_paused=intent.moves_conversation)
        if blocked and not (options.dry_run or options.force):
            raise RefusedError(blocked, BLOCKED_HINT)
        seen = (await station.look(progress=options.progress)).snapshot
        plan = await _plan(station, intent, seen, full=not options.dry_run)
        preview = replace(previews.describe(station, intent, plan), blocked=blocked)
        if options.dry_run:
            return preview
        await station.look()  # the plan's full scan may have found more
        return await _carry_out(station, intent, plan, replace(preview, blocked=None), options)


async def finish_interrupted(station: Station) -> None:
    """Finish or roll back an operation that a crash cut short. Call it under the station's lock."""
    daemon = station.daemon
    recovery, station.owed = None, partial(finish_interrupted, station)
    if has_journal(daemon.home.folder_state(station.id)):
        recovery = await asyncio.to_thread(lambda: station.workspace.recover())
    for operation in daemon.reader.all(Operation, "folder = ? AND NOT done", station.id):
        if recovery and recovery.token == operation.id:
            operation = await _save_late_writes(station, operation, recovery.safety)
        if recovery and recovery.token == operation.id and recovery.completed:
            await _complete(station, operation)
        else:
            async with daemon.writer.transaction() as write:
                await write.execute("DELETE FROM operations WHERE id = ?", operation.id)
    if recovery:
        await asyncio.to_thread(lambda: station.workspace.finish())
    station.owed = None


async def _plan(station: Station, intent: Intent, seen: str, full: bool) -> Plan | None:
    files = intent.files
    if files is None:
        return None
    return await asyncio.to_thread(lambda: station.workspace.plan(files(seen), full=full))


async def _carry_out(
    station: Station, intent: Intent, plan: Plan | None, preview: Restoration, options: Options
) -> Restoration:
    daemon = station.daemon
    moved = _session_moved(station, intent)
    safety = await _safety_checkpoint(station, intent, plan, moved)
    reach("restore.saved")
    continuation = Continuation()
    if intent.moves_conversation:
        continuation = await fork_conversation(
            daemon, intent.target, station.root, options.env, moved
        )
    reach("restore.forked")
    changes = plan.changes if plan else []
    whole = plan is not None and intent.moves_head
    operation = Operation(
        id=new_id(),
        folder=station.id,
        kind=intent.kind,
        summary=intent.summary,
        created_at=now(),
        safety=safety.id,
        head=intent.target.id if intent.moves_head else safety.id,
        paths=None if whole else tuple(change.path for change in changes),
        moves_head=intent.moves_head,
        moves_conversation=intent.moves_conversation,
        created=tuple(change.path for change in changes if change.old is None),
        conversation=continuation.conversation,
        reverses=intent.reverses.id if intent.reverses else None,
    )
    async with daemon.writer.transaction(durable=True) as write:
        await write.insert(operation)
    kept, station.owed = preview.kept, partial(finish_interrupted, station)
    if plan:
        try:
            applied = await asyncio.to_thread(
                lambda: station.workspace.apply(plan, f"restoring/{operation.id}", operation.id)
            )
        except Exception:
            await finish_interrupted(station)
            raise
        kept = tuple(applied.kept)
    reach("restore.applied")
    try:
        if plan:
            operation = await _save_late_writes(station, operation, applied.safety)
        await _complete(station, operation)
    except StoreError as error:
        if not plan:
            raise
        raise StoreError(
            f"The files have been changed, but that cannot be recorded yet: {error.message}",
            "Nothing is lost. It will be recorded, and can be undone, once the store has room.",
        ) from error
    if moved and not continuation.conversation:  # nothing had been said yet
        await daemon.writer.update(Session, moved, conversation=None)
    reach("restore.committed")
    if plan:
        await asyncio.to_thread(lambda: station.workspace.finish())
    station.owed = None
    if plan and not intent.moves_head:
        await station.look(by=Author(TURNTREE))
        await record(station, sight(station), Kind.MANUAL, intent.summary, safety.session)
    return replace(preview, kept=kept, safety=operation.safety, resume=continuation.resume)


def _session_moved(station: Station, intent: Intent) -> str | None:
    if intent.session or not intent.moves_conversation:
        return intent.session
    found = session_for(station.daemon.reader, station.id, intent.target.conversation)
    return found.id if found else None


async def _safety_checkpoint(
    station: Station, intent: Intent, plan: Plan | None, moved: str | None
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
    if same := reader.first(Checkpoint, where, head.id, *held):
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
    owner = reader.first(Session, "id = ?", moved) or session_for(
        reader, station.id, head.conversation
    )
    said = said_so_far(reader, owner, head) if owner else None
    if not (owner and said):
        return head.session, head
    # An export of one session must not take another's conversation along.
    return head.session if said.conversation == head.conversation else owner.id, said


async def _save_late_writes(station: Station, operation: Operation, snapshot: str) -> Operation:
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
    async with station.daemon.writer.transaction(durable=True) as write:
        await write.update(Operation, operation.id, safety=second.id, head=head)
    return replace(operation, safety=second.id, head=head)


async def _complete(station: Station, operation: Operation) -> None:
    daemon = station.daemon
    async with daemon.writer.transaction(durable=True) as write:
        await write.update(Operation, operation.id, done=True)
        await write.update(Folder, station.id, head=operation.head)
        if operation.reverses:
            await write.update(Operation, operation.reverses, undone=True)
        if operation.conversation:
            session = daemon.reader.get(Conversation, operation.conversation).session
            await write.update(
                Session, session, conversation=operation.conversation, updated_at=now()
            )
    if operation.paths is None:
        station.ledger.restart(daemon.reader.get(Checkpoint, operation.head).snapshot)
    daemon.publish("restored", project=station.project, id=operation.id)
