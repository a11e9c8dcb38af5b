"""What a new daemon does about the runs, pauses and queue that the last one left."""

import asyncio
from typing import TYPE_CHECKING

from ...lifecycle.session import SessionEvent
from ...model.records import Dispatch, Session
from ...model.states import SessionState
from . import families

if TYPE_CHECKING:
    from ..services import Daemon

LOST = "The daemon was killed during the run."
NEEDS_A_CLIENT = "a client to resume it: the daemon has restarted, and stores no environment"

_RUNNING = """SELECT d.* FROM dispatches d JOIN runs r USING (id)
              WHERE d.session IN (SELECT id FROM sessions WHERE state IN ('running', 'paused'))
              AND r.state IN ('pending', 'running')"""


async def stop_orphans(daemon: "Daemon") -> set[str]:
    """End the agents that nobody is listening to any more. Returns their sessions."""
    reader = daemon.reader
    orphans = reader.query(Dispatch, _RUNNING)
    orphans += reader.where(Dispatch, "response IS NULL AND pid IS NOT NULL")
    await asyncio.to_thread(families.kill_remains, orphans)
    async with daemon.writer.transaction() as write:
        for orphan in orphans:
            await write.update(Dispatch, orphan.id, pid=None, waiting=None)
    return {orphan.session for orphan in orphans}


async def lift_pauses(daemon: "Daemon", cut_short: set[str]) -> None:
    """The user's own agent is held only while a daemon lives, so it has gone on."""
    for session in daemon.reader.where(Session, "state = 'paused'"):
        if session.id not in cut_short and daemon.interpreter.open_run(session.id):
            await daemon.interpreter.fire(session.id, SessionEvent.RESUME)


async def settle_runs(daemon: "Daemon", cut_short: set[str]) -> None:
    reader, interpreter = daemon.reader, daemon.interpreter
    for attendee in daemon.recorder.attendees():
        if attendee.session in cut_short:
            attendee.driven = attendee.working = True
    for session in cut_short:
        await daemon.recorder.see_off(session)
        if interpreter.open_run(session):
            await interpreter.fire(session, SessionEvent.FAIL, error=LOST)
    for waiting in reader.where(Session, "state = ? ORDER BY updated_at", SessionState.QUEUED):
        if run := interpreter.open_run(waiting.id):
            await daemon.runs.enlist(waiting, reader.get(Dispatch, run.id), None).wait_for(
                NEEDS_A_CLIENT
            )
        else:
            await interpreter.fire(waiting.id, SessionEvent.FAIL, error=LOST)
