"""The one path by which turntree changes a user's files.

Plan, take a durable safety checkpoint, write the conversation's fork, apply under a journal, and
only then move the folder's position. A fork that is never made current is a harmless extra file.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ...engine.authorship import Author
from ...model.errors import StoreError, at_work
from ...model.records import (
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
from ...model.reports import Progress, Restoration
from ...stages import reach
from ...workspace.folder import Plan, Target, has_journal
from ..checkpoints import record, sight
from ..station import Station
from . import previews
from .continuations import Continuation, fork_conversation
from .rollbacks import paused_in, roll_back
from .safeties import safety_checkpoint, save_late_writes, session_moved, session_moved_by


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
    is_merge: bool = False
    """A revert or a pick. It does not go back to the target, so it takes back nobody's work."""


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
        raise at_work(preview.blocked, pausable=bool(preview.pausable))
    return await roll_back(station, intent.target, lambda: _perform(station, intend, options))


async def _perform(station: Station, intend: Callable[[], Intent], options: Options) -> Restoration:
    await station.daemon.recorder.catch_up(station.id)
    await station.daemon.watches.catch_up()
    async with station.exclusive():
        await finish_interrupted(station)
        intent = intend()
        blocked = previews.blocker(station, stopping_paused=intent.moves_conversation)
        if blocked and not (options.dry_run or options.force):
            raise at_work(blocked, pausable=bool(previews.pausable(station)))
        seen = (await station.look(progress=options.progress)).snapshot
        plan = await _plan(station, intent, seen, full=not options.dry_run)
        blocked = blocked or previews.open_database(plan)
        preview = replace(previews.describe(station, intent, plan), blocked=blocked)
        if options.dry_run:
            return preview
        if blocked and not options.force:
            raise at_work(blocked, pausable=False)
        await station.look()  # the plan's full scan may have found more
        return await _carry_out(station, intent, plan, replace(preview, blocked=None), options)


async def finish_interrupted(station: Station) -> None:
    """Finish or roll back an operation that a crash cut short. Call it under the station's lock."""
    daemon = station.daemon
    recovery, station.owed = None, partial(finish_interrupted, station)
    if has_journal(daemon.home.folder_state(station.id)):
        recovery = await asyncio.to_thread(lambda: station.workspace.recover())
    for operation in daemon.reader.where(Operation, "folder = ? AND NOT done", station.id):
        if recovery and recovery.token == operation.id:
            operation = await save_late_writes(station, operation, recovery.safety)
        if recovery and recovery.token == operation.id and recovery.completed:
            await _complete(station, operation, session_moved_by(station, operation))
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
    moved = session_moved(station, intent)
    safety = await safety_checkpoint(station, intent, plan, moved)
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
            operation = await save_late_writes(station, operation, applied.safety)
        await _complete(station, operation, moved)
    except StoreError as error:
        if not plan:
            raise
        raise StoreError(
            f"The files have been changed, but that cannot be recorded yet: {error.message}",
            "Nothing is lost. It will be recorded, and can be undone, once the store has room.",
        ) from error
    reach("restore.committed")
    if plan:
        await asyncio.to_thread(lambda: station.workspace.finish())
    station.owed = None
    if plan and not intent.moves_head:
        await station.look(by=Author(TURNTREE))
        await record(station, sight(station), Kind.MANUAL, intent.summary, safety.session)
    return replace(preview, kept=kept, safety=operation.safety, resume=continuation.resume)


async def _complete(station: Station, operation: Operation, moved: str | None) -> None:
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
        elif moved:  # nothing had been said yet
            await write.update(Session, moved, conversation=None)
    if operation.paths is None:
        station.ledger.restart(daemon.reader.get(Checkpoint, operation.head).snapshot)
    daemon.publish("restored", project=station.project, id=operation.id)
