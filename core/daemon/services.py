"""The parts of a running daemon, and how they start and stop."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from ..db.reader import Reader
from ..db.writer import Writer
from ..model.config import Config, LiveConfig
from ..model.events import Event
from ..model.failures import describe
from ..model.home import Home
from .deriving.contexts import Contexts
from .deriving.indexing import keep_indexing
from .deriving.outbox import Outbox
from .driving.pauses import Pauses
from .driving.runs import Runs
from .gaps import Gaps
from .interpreter import Interpreter
from .recording.periodic import Periodic
from .recording.recorder import Recorder
from .recording.transcripts import Transcripts
from .recording.watches import Watches
from .recovery import recover
from .stations import Stations
from .upkeep.scheduler import Upkeep


class Daemon:
    writer: Writer

    def __init__(self, home: Home) -> None:
        self.home = home
        # Each thread has a cache of its own, which every commit makes useless.
        self.reader = Reader(home.database, cache_kb=200)
        self.stopping = asyncio.Event()
        self.stations = Stations(self)
        self.interpreter = Interpreter(self)
        self.runs = Runs(self)
        self.pauses = Pauses(self)
        self.recorder = Recorder(self)
        self.transcripts = Transcripts(self)
        self.gaps = Gaps(self)
        self.subscribers: set[Callable[[Event], None]] = set()
        self.upkeep = Upkeep(self)
        self.watches = Watches(self)
        self.outbox = Outbox(self)
        self.contexts = Contexts(self)
        self.periodic = Periodic(self)
        self._config = LiveConfig(home, None)
        self._tasks: set[asyncio.Task[None]] = set()
        self._opening = asyncio.Lock()
        self._opened = False

    @property
    def config(self) -> Config:
        return self._config.latest()

    async def open(self) -> None:
        """Open the database and put right what a crash left. After a failure, call again."""
        async with self._opening:
            if not self._opened:
                if not hasattr(self, "writer"):
                    self.writer = await Writer.open(self.home.database)
                await recover(self)
                self.upkeep.resume()
                self._opened = True
                self.spawn(keep_indexing(self))

    async def close(self) -> None:
        try:
            await self._finish_work()
        finally:
            # Its thread would keep the process alive, holding the lock against the next daemon.
            if hasattr(self, "writer"):
                await self.writer.close()
        if self._opened:
            self.home.running_mark.unlink(missing_ok=True)

    async def _finish_work(self) -> None:
        try:
            if self._opened:
                await self.settle(None)
                await self.periodic.settle()
                await self.contexts.flush()
                await self.outbox.finish()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.stations.close_unused(0)
        self.gaps.put_aside()

    async def settle(self, root: Path | None) -> None:
        """Bring the database up to date. A `root` limits which unhandled hooks to wait for."""
        await self.recorder.pending.wait_for_returned(root)
        await self.stations.drain()
        await self.recorder.catch_up()
        await self.watches.catch_up()
        await self.gaps.collect()

    def publish(self, type: str, **fields: str | None) -> None:
        event = Event(type=type, **fields)
        for subscriber in list(self.subscribers):
            subscriber(event)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work in the background, until it ends or the daemon stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def busy(self) -> bool:
        working = self.recorder.working() or self.upkeep.working()
        working = working or any(station.attended for station in self.stations)
        return working or bool(self.watches) or self.owns_processes()

    def owns_processes(self) -> bool:
        """Whether stopping would cut a run short. A recorded agent simply meets the next daemon."""
        controls = self.interpreter.controls.values()
        return self.pauses.holding() or any(control.owned for control in controls)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.error("Background work failed", exc_info=error)
            self.publish("problem", text=describe(error))
