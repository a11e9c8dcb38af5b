"""Sessions of programs that have no hooks, which `turntree watch` runs."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.records import Kind, Session, Watch
from ...model.reports import Progress
from ...processes import Process
from ..checkpoints import record, sight
from ..driving.controls import WatchedCommand
from ..station import Station

if TYPE_CHECKING:
    from ..services import Daemon

POLL_SECONDS = 0.5
LOST = "`turntree watch` was killed while its command ran."


class Watches(dict[str, Process]):
    """The `turntree watch` process of each session that has one."""

    def __init__(self, daemon: "Daemon") -> None:
        super().__init__()
        self._daemon = daemon

    async def readmit(self) -> None:
        """Take up the watches that began under an earlier daemon."""
        for watch in self._daemon.reader.all(Watch):
            session = self._daemon.reader.get(Session, watch.session)
            self[session.id] = watcher = Process(watch.pid, watch.pid_started)
            (await self._daemon.stations.of(session.folder)).ledger.background.add(session.id)
            self._daemon.spawn(self._follow(session, watcher))

    async def begin(
        self,
        station: Station,
        session: Session,
        command: str,
        watcher: Process,
        progress: Callable[[Progress], None],
    ) -> None:
        daemon = self._daemon
        async with station.exclusive():
            await station.look(full=True, progress=progress)
            self[session.id] = watcher
            try:
                begun = await daemon.interpreter.fire(
                    session.id, SessionEvent.POST_MESSAGE, prompt=command
                )
            except BaseException:
                del self[session.id]
                raise
            daemon.spawn(self._follow(session, watcher))
            await daemon.writer.insert(
                Watch(session=session.id, pid=watcher.pid, pid_started=watcher.started)
            )
            run = begun.run.id if begun.run else None
            await record(station, sight(station), Kind.PROMPT, command, session.id, run=run)
            station.ledger.background.add(session.id)

    async def end(self, session: Session, outcome: RunEvent | None, error: str | None) -> None:
        """Take the last checkpoint. With no outcome, the session fails."""
        daemon = self._daemon
        if self.pop(session.id, None) is None:
            return
        daemon.interpreter.controls.pop(session.id, None)
        station = await daemon.stations.of(session.folder)
        async with station.lock:
            await station.drain()
            try:
                if run := daemon.interpreter.latest_run(session.id):
                    await station.look(full=True)
                    await record(
                        station, sight(station), Kind.TURN, run.prompt, session.id, run=run.id
                    )
            finally:
                station.ledger.forget(session.id)
                if daemon.interpreter.open_run(session.id):
                    event = SessionEvent.RUN_COMPLETED if outcome else SessionEvent.FAIL
                    await daemon.interpreter.fire(
                        session.id, event, outcome=outcome or RunEvent.FAIL, error=error
                    )
                async with daemon.writer.transaction() as write:
                    await write.execute("DELETE FROM watches WHERE session = ?", session.id)

    async def catch_up(self) -> None:
        """Notice the watchers that have gone without a word."""
        for session, watcher in list(self.items()):
            if not watcher.alive():
                lost = self._daemon.reader.get(Session, session)
                station = await self._daemon.stations.of(lost.folder)
                await self._daemon.recorder.strays.gather(station, session, watcher.started)
                await self.end(lost, None, LOST)

    async def _follow(self, session: Session, watcher: Process) -> None:
        self._daemon.interpreter.controls[session.id] = WatchedCommand(self._daemon, session.id)
        while self.get(session.id) == watcher:
            await self._daemon.stations.of(session.folder)  # which keeps it open
            await self.catch_up()
            await asyncio.sleep(POLL_SECONDS)
