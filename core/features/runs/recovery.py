"""Recovering the runs, pauses and queue that the previous daemon left."""

import asyncio

from ...db.runs import open_run, unfinished_dispatches
from ...db.transaction import Transaction
from ...engine import process_tree
from ...engine.engine import Engine
from ...engine.gaps import KILLED
from ...engine.transitions import Details
from ...lifecycle.session import SessionEvent
from ...model.records import Dispatch, Folder, Session
from ...model.states import SessionState
from .managed_run import ManagedRun

LOST = "The daemon was killed during the run."
NEEDS_A_CLIENT = "a client to resume it: the daemon has restarted, and stores no environment"


async def recover(engine: Engine, crashed: bool) -> None:
    """Call after the open conversations and the watched commands have been recovered."""
    reader, fire = engine.reader, engine.sessions.fire
    await _end_orphans(engine)
    for paused in reader.all(Session, state=SessionState.PAUSED):
        if open_run(reader, paused.id):  # a held agent continues when the daemon dies
            await fire(paused.id, SessionEvent.RESUME)
            for conversation in engine.conversations.all(session=paused.id):
                conversation.working = conversation.id == paused.conversation
    queue = reader.all(Session, state=SessionState.QUEUED)
    for queued in sorted(queue, key=lambda each: each.updated_at):
        if run := open_run(reader, queued.id):
            worker, dispatch = await engine.folders.of(queued.folder), reader.get(Dispatch, run.id)
            await ManagedRun(engine, worker, queued.agent, dispatch).wait_for(NEEDS_A_CLIENT)
        else:
            await fire(queued.id, SessionEvent.FAIL, Details(error=LOST))
    for running in reader.all(Session, state=SessionState.RUNNING):
        if crashed:
            engine.gaps.note(reader.get(Folder, running.folder).root, KILLED)
        watched = running.id in engine.sessions.controls
        if not (watched or engine.conversations.all(session=running.id)):
            cause = "The agent's process was lost during the run."
            await fire(running.id, SessionEvent.FAIL, Details(error=cause))


async def _end_orphans(engine: Engine) -> None:
    """Kill the agents that the previous daemon started, and record what they had done."""

    def forget_processes(tx: Transaction) -> None:
        for orphan in orphans:
            tx.update(Dispatch, orphan.id, pid=None, waiting=None)

    if not (orphans := unfinished_dispatches(engine.reader)):
        return
    sessions = {orphan.session for orphan in orphans}
    for conversation in engine.conversations.all():
        if conversation.session in sessions:
            conversation.managed = conversation.working = True
    await asyncio.to_thread(process_tree.kill_remains, orphans)
    await engine.write(forget_processes)
    for session in sessions:
        await engine.agents.managed_agent_exited(session)
        if open_run(engine.reader, session):
            await engine.sessions.fire(session, SessionEvent.FAIL, Details(error=LOST))
