"""The one path by which turntree changes a user's files.

Plan, take a durable safety checkpoint, write the conversation's fork, apply under a journal, and
only then move the folder's position. A fork that is never made current is a harmless extra file.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from ...db.checkpoints import files_of, is_ancestor
from ...db.conversations import checkpoints_in_own_conversations, session_for
from ...db.folders import last_root
from ...db.reader import Reader
from ...engine.authorship import BY_TURNTREE
from ...engine.engine import Engine, Job
from ...engine.folder_worker import FolderWorker
from ...engine.git_restoring import GitChange
from ...engine.locked_folder import LockedFolder
from ...engine.transitions import Details
from ...guard.selection import Choice
from ...lifecycle.session import SessionEvent
from ...model.errors import RefusedError, at_work
from ...model.guarded_groups import by_folder
from ...model.records import Checkpoint, Folder, Kind, Operation, Session, now, short
from ...model.reports import Restoration
from ...model.states import SessionState
from ...stages import reach
from ...text import legible_name
from ...workspace.folder import Target
from . import previews
from .adoptions import adopted_later
from .continuations import Continuation, fork_conversation
from .following import open_agents, switch_agents
from .git import git_part
from .guarded import Plans, plan_files, since
from .intent import Intent, Options
from .safety import head_if_it_stays, safety_checkpoint
from .unrestored import note_unrestored


async def perform(
    engine: Engine, worker: FolderWorker, intend: Callable[[], Intent], options: Options
) -> Restoration:
    """Run or preview an operation. `intend` is called with the folder locked."""

    def attempt(options: Options) -> Awaitable[Restoration]:
        return engine.lock(
            worker, lambda folder: _perform(engine, worker, intend(), options, folder)
        )

    paused = previews.paused_in(engine.reader, worker.id)
    if options.dry_run or not paused or not (intent := intend()).moves_conversation:
        return await attempt(options)
    # Preview first, so that any refusal comes before the agents are stopped.
    preview = await attempt(Options(True, options.force, options.env))
    if preview.blocked and not options.force:
        raise at_work(preview.blocked, pausable=bool(preview.pausable))
    return await _roll_back(engine, paused, intent.target, partial(attempt, options))


async def return_to(
    engine: Engine, session: Session, target: Checkpoint, kind: str, options: Options
) -> Restoration:
    """Restore the target's files, and the session's own conversation as it stood by then."""
    if target.project != session.project:
        raise RefusedError(f"Checkpoint {short(target.id)} is of another project than the session.")
    reader = engine.reader
    worker = await engine.folders.of(session.folder)
    snapshot, source = files_of(target), reader.get(Folder, target.folder)
    if source.worktree and source.id != worker.id and target.session == session.id:
        raise RefusedError(
            f"Checkpoint {short(target.id)} is of {legible_name(str(last_root(source)))}, "
            f"and the session is in {legible_name(str(worker.root))}.",
            "Choose a checkpoint of the session's folder, or use `turntree restore`.",
        )

    def intend() -> Intent:
        placed = reader.get(Checkpoint, target.id)
        own = checkpoints_in_own_conversations(reader, session, placed.seq)
        latest = next((each for each in own if is_ancestor(reader, each, placed)), None)
        conversation, position = (latest.conversation, latest.position) if latest else (None, None)
        return Intent(
            kind,
            f"{'Roll back to' if kind == 'rollback' else 'Restore'} {short(target.id)}",
            replace(target, conversation=conversation, position=position),
            lambda _: Target(snapshot, None, adopted_later(reader, worker.store, target)),
            moves_head=True,
            moves_conversation=True,
            session=session.id,
            guarded=since(reader, worker.id, target, Choice()),
        )

    return await perform(engine, worker, intend, options)


async def _roll_back(
    engine: Engine, paused: list[str], target: Checkpoint, restore: Job[Restoration]
) -> Restoration:
    """Stop each paused agent, and block its session's requests until the restore is done."""
    if not paused:
        return await restore()
    session, done = paused[0], []

    async def rest() -> None:
        done.append(await _roll_back(engine, paused[1:], target, restore))

    async def stop() -> None:
        if engine.reader.get(Session, session).state is SessionState.PAUSED:
            control, details = engine.agents.control_of(session), Details(target=target)
            await engine.sessions.fire(session, SessionEvent.ROLLBACK, details, control, rest)
        else:
            await rest()

    await engine.sessions.in_order(session, stop)
    return done[0]


async def _perform(
    engine: Engine, worker: FolderWorker, intent: Intent, options: Options, folder: LockedFolder
) -> Restoration:
    blocked = previews.blocker(
        engine,
        worker,
        stopping_paused=intent.moves_conversation,
        only_turns=intent.only_turns_block,
    )
    if blocked and not (options.dry_run or options.force):
        raise at_work(blocked, pausable=bool(previews.pausable(engine, worker)))
    moved = _session_to_move(engine.reader, folder.id, intent)
    agents = await open_agents(engine, folder.id, intent, moved)
    full, plans = bool(intent.files) and not options.dry_run, Plans()
    current = (await folder.look(full=full, progress=options.progress)).snapshot
    if intent.files:
        is_restore = not (intent.is_merge or intent.reverses)
        plans = await plan_files(folder, intent.files, intent.guarded, current, is_restore)
    blocked = blocked or previews.open_database(plans.open_databases)
    if blocked and not (options.dry_run or options.force):
        raise at_work(blocked, pausable=False)
    part = await asyncio.to_thread(git_part, folder.git, intent, options.dry_run)
    if plans.guarded and not options.dry_run:
        await asyncio.to_thread(plans.guarded.save)
    preview = part.added_to(plans.added_to(previews.describe(engine, folder, intent, plans)))
    preview = replace(preview, pausable=previews.pausable(engine, worker))
    changes = preview.changes or part.plan or any(each.action.changes for each in preview.guarded)
    if not changes and (refusal := intent.if_unchanged(preview, options.dry_run)):
        raise refusal
    is_same = not changes and (plans.plan is None or plans.plan.safety == plans.plan.result)
    head = head_if_it_stays(engine.reader, folder.id, intent, moved) if is_same else None
    switches = tuple(each.switch for each in agents)
    preview = replace(preview, changes_nothing=head is not None, open_agents=switches)
    if options.dry_run:
        return replace(preview, blocked=blocked)
    if head:
        done = await _stay_at(head, folder, intent, moved, preview, options)
    else:
        await folder.look()  # the plan may have found more
        git = GitChange(part.recorder, part.plan, options.env or os.environ) if part.plan else None
        done = await _carry_out(engine, folder, intent, plans, git, moved, preview, options)
    return switch_agents(engine, agents, intent, moved, done) if agents else done


def _session_to_move(reader: Reader, folder: str, intent: Intent) -> str | None:
    if intent.session or not intent.moves_conversation:
        return intent.session
    found = session_for(reader, folder, intent.target.conversation)
    return found.id if found else None


async def _continue(
    folder: LockedFolder, intent: Intent, moved: str | None, options: Options
) -> tuple[Continuation, str | None]:
    """Write the conversation's fork. Returns it, and its id."""
    if not intent.moves_conversation:
        return Continuation(), None
    continuation = await fork_conversation(folder.reader, intent.target, folder.root, options.env)
    saved = await folder.write(lambda tx: continuation.save(tx, folder.record, moved))
    return continuation, saved


async def _stay_at(
    head: Checkpoint,
    folder: LockedFolder,
    intent: Intent,
    moved: str | None,
    preview: Restoration,
    options: Options,
) -> Restoration:
    """Take no checkpoint, and leave the position, so that the next one starts no branch.

    It is still an operation, or an `undo` meant for it would take back an earlier one. The
    conversation is still written, as the agent may have lost its own copy.
    """
    continuation, conversation = await _continue(folder, intent, moved, options)
    operation = Operation(
        id=intent.id,
        folder=folder.id,
        kind=intent.kind,
        summary=intent.summary,
        created_at=now(),
        safety=head.id,
        head=head.id,
        paths=(),
        conversation=conversation,
        reverses=intent.reverses.id if intent.reverses else None,
    )
    await folder.change(operation, None, moved, None, None)
    await note_unrestored(folder, conversation, preview)
    return replace(preview, safety=head.id, resume=continuation.resume(folder.reader, folder.root))


async def _carry_out(
    engine: Engine,
    folder: LockedFolder,
    intent: Intent,
    plans: Plans,
    git: GitChange | None,
    moved: str | None,
    preview: Restoration,
    options: Options,
) -> Restoration:
    plan = plans.plan
    seen = folder.observe(plan.safety if plan else None)
    safety = await folder.write(partial(safety_checkpoint, seen, intent, moved), durable=True)
    reach("restore.saved")
    continuation, conversation = await _continue(folder, intent, moved, options)
    reach("restore.forked")
    changes = plan.changes if plan else []
    operation = Operation(
        id=intent.id,
        folder=folder.id,
        kind=intent.kind,
        summary=intent.summary,
        created_at=now(),
        safety=safety.id,
        head=intent.target.id if intent.moves_head else safety.id,
        paths=None if plan and intent.moves_head else tuple(change.path for change in changes),
        moves_head=intent.moves_head,
        moves_conversation=intent.moves_conversation,
        created=tuple(change.path for change in changes if change.old is None),
        conversation=conversation,
        reverses=intent.reverses.id if intent.reverses else None,
        guard_marks=plans.guarded.marks if plans.guarded else None,
        guarded_paths=tuple(e.path for e in by_folder(preview.guarded) if e.action.changes),
        rejected=intent.rejected(preview),
    )
    operation, kept = await folder.change(operation, plan, moved, git, plans.guarded)
    if (plan or git) and not intent.moves_head:
        await folder.look(by=BY_TURNTREE)
        await engine.checkpoint(folder, safety.session, Kind.MANUAL, intent.summary)
    elif operation.guard_marks:
        await folder.look()  # so that they are guarded again at once
    resume = continuation.resume(folder.reader, folder.root)
    done = replace(preview, kept=tuple(kept), safety=operation.safety, resume=resume)
    done = plans.without_guarded(done)
    await note_unrestored(folder, conversation, done)
    return done
