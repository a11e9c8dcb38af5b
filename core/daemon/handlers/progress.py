"""Requests about watched commands and periodic checkpoints."""

import psutil

from ...lifecycle.run import RunEvent
from ...model.errors import RefusedError
from ...model.records import WATCHED, Session, short
from ...processes import identify
from ...text import one_line
from ..interpreter import TITLE_LIMIT
from ..methods import Call, method
from ..recording.attendance import continue_session


@method
async def begin_watch(call: Call, command: str, pid: int, session: str | None) -> Session:
    daemon, station = call.daemon, await call.station()
    watcher = identify(psutil.Process(pid))
    if session is None:
        watched = await daemon.interpreter.create(station, WATCHED, one_line(command[:TITLE_LIMIT]))
    else:
        watched = daemon.reader.get(Session, session)
        if watched.agent != WATCHED or watched.folder != station.id:
            raise RefusedError(f"Session {short(session)} is not a watched one of this folder.")
        if session in daemon.watches:
            raise RefusedError(f"Session {short(session)} is still being watched.")
        watched = await continue_session(daemon, session, None)
    await daemon.watches.begin(station, watched, command, watcher, call.progress)
    await daemon.periodic.settle()  # the start is measured before the command changes anything
    return watched


@method
async def end_watch(call: Call, session: str, outcome: RunEvent, error: str | None) -> bool:
    await call.daemon.watches.end(call.daemon.reader.get(Session, session), outcome, error)
    return await store_contexts(call)


@method
async def take_periodic_checkpoint(call: Call, session: str) -> bool:
    await call.daemon.periodic.take(call.daemon.reader.get(Session, session))
    await call.daemon.periodic.settle()
    return True


@method
async def store_contexts(call: Call) -> bool:
    """Like `settle`, but it also waits for measurements and for contexts to be stored."""
    await call.daemon.settle(call.root)
    await call.daemon.periodic.settle()
    await call.daemon.contexts.flush()
    return True
