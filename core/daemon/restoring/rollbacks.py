"""Going back while sessions are paused: their agents are stopped before any file is written."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from ...lifecycle.session import SessionEvent
from ...model.records import Checkpoint, Session
from ...model.reports import Restoration
from ..driving.controls import control_of
from ..station import Station


def paused_in(station: Station) -> list[Session]:
    where = "state = 'paused' AND folder = ? ORDER BY id"
    return station.daemon.reader.where(Session, where, station.id)


async def roll_back(
    station: Station, target: Checkpoint, restore: Callable[[], Awaitable[Restoration]]
) -> Restoration:
    daemon, done = station.daemon, []

    async def finish() -> None:
        done.append(await restore())

    async with AsyncExitStack() as locks:
        locked = [session.id for session in paused_in(station)]
        for session in locked:
            await locks.enter_async_context(daemon.runs.lock(session))
        paused = [session.id for session in paused_in(station) if session.id in locked]
        for session in paused:
            await daemon.interpreter.fire(
                session,
                SessionEvent.ROLLBACK,
                control=control_of(daemon, session),
                target=target,
                restore=finish if session == paused[-1] else None,
            )
    return done[0] if done else await restore()
