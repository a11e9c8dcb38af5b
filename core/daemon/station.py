"""The daemon's post at one working folder.

Work comes in two stages. Looking at the files happens under `lock`, and the agent waits until they
are read. Writing down what was seen is queued with `later`, and happens in order afterwards.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..agents.registry import adapter
from ..db.folders import purged_paths
from ..engine.authorship import Author, Ledger
from ..model.agents import NAMES
from ..model.config import Config, LiveConfig, Recording
from ..model.errors import StoreError, TurntreeError
from ..model.failures import describe
from ..model.records import Checkpoint, Folder, now
from ..model.reports import Progress
from ..objects.snapshots import compare
from ..objects.store import ObjectStore
from ..workspace.folder import Capture, Workspace
from ..workspace.names import on_disk, real_path
from ..workspace.roots import check_root

if TYPE_CHECKING:
    from .services import Daemon


class Station:
    def __init__(self, daemon: "Daemon", folder: Folder, store: ObjectStore) -> None:
        self.daemon = daemon
        self.id = folder.id
        self.project = folder.project
        self.root = Path(folder.root)
        self.store = store
        self.lock = asyncio.Lock()
        self.requests = asyncio.Lock()
        """Taken before `lock` by the user's requests. Upkeep takes it alone, so hooks go on."""
        self.caught_up = asyncio.Event()
        """Clear while a hook that has been released is yet to queue its jobs."""
        self.caught_up.set()
        self.owed: Callable[[], Awaitable[None]] | None = None
        """Finishes a restore that a full disk cut short. No look may come before it."""
        self.settings = LiveConfig(daemon.home, self.root)
        self.last_used = time.monotonic()
        self.looked_at = ""
        """When the latest look ended."""
        head = self.head()
        self.ledger = Ledger(head.snapshot if head else None)
        self._workspace: tuple[Recording, Workspace] | None = None
        self._lease: object = None
        self._queue: asyncio.Task[None] | None = None
        self._audit: asyncio.Task[None] | None = None

    @property
    def config(self) -> Config:
        return self.settings.latest()

    @property
    def workspace(self) -> Workspace:
        """Call it from a thread, under `lock`."""
        settings = self.config.recording
        if self._workspace is None or self._workspace[0] != settings:
            check_root(self.root, settings)
            self.close()
            home = self.daemon.home
            agents = [path for name in NAMES for path in adapter(name).data_folders(os.environ)]
            state = home.folder_state(self.id)
            excluded, purged = [home.path, *agents], purged_paths(self.daemon.reader, self.project)
            workspace = Workspace(self.root, self.store, settings, state, excluded, purged)
            self._workspace = settings, workspace
        return self._workspace[1]

    @property
    def attended(self) -> bool:
        """Whether an agent is open here. Its next hook must not have to wait for a full scan."""
        return any(attendee.alive for attendee in self.daemon.recorder.attendees(self.id))

    def head(self) -> Checkpoint | None:
        where = "id = (SELECT head FROM folders WHERE id = ?)"
        return self.daemon.reader.first_where(Checkpoint, where, self.id)

    async def look(
        self,
        *,
        full: bool = False,
        progress: Callable[[Progress], None] | None = None,
        by: Author | None = None,
        when_read: Callable[[], None] = lambda: None,
    ) -> Capture:
        """Capture the files, and note who changed what. Call it under `lock`.

        `when_read` runs as soon as the files are free to change again, before any is judged.
        """
        loop = asyncio.get_running_loop()

        def report_read() -> None:
            loop.call_soon_threadsafe(when_read)

        def capture() -> tuple[Capture, list[str]]:
            self._notice_a_lost_store(full)
            captured = self.workspace.capture(full, progress, report_read)
            self.ledger.folding = self.workspace.folding
            return captured, self._changed_paths(captured.snapshot)

        if self.owed:
            await self.owed()
        self.last_used = time.monotonic()
        captured, paths = await asyncio.to_thread(capture)
        self.ledger.observe(captured.snapshot, paths, by)
        self.lease_ledger()
        self.looked_at = now()
        return captured

    async def settle(self) -> None:
        await self.drain()
        if self.owed and not self.lock.locked():
            async with self.lock:
                with suppress(TurntreeError):  # the next look reports it
                    await self.owed()

    def lease_ledger(self) -> None:
        """Until a checkpoint holds them, only this lease keeps the ledger's snapshots."""
        self._lease = self.store.share(*self.ledger.snapshots())

    def start_afresh(self, rewrite: Callable[[str], str | None]) -> None:
        """Let go of snapshots that have been replaced. Call it from a thread, under `lock`."""
        self.close()
        self.ledger.rewrite(rewrite)
        self.lease_ledger()

    async def save(self) -> None:
        """Write the stat cache, so that a daemon that is killed need not read every file again."""
        async with self.lock:
            if self._workspace:
                await asyncio.to_thread(self._workspace[1].save)

    async def rest(self) -> None:
        """Give up the watcher, until the next look."""
        async with self.lock:
            await self.drain()
            if self._workspace:
                await asyncio.to_thread(self.close)

    def audit_soon(self) -> None:
        """Scan for writes that the watcher cannot see, without making any hook wait."""
        if self._workspace and (self._audit is None or self._audit.done()):
            self._audit = self.daemon.spawn(asyncio.to_thread(self._workspace[1].audit))

    def later(self, job: Callable[[], Awaitable[object]]) -> None:
        """Run a job after those already queued. If it fails, the timeline shows a gap."""

        async def run(previous: asyncio.Task[None] | None) -> None:
            if previous:
                await asyncio.wait([previous])
                del previous
            try:
                await job()
            except Exception as error:
                expected = isinstance(error, TurntreeError)
                logging.error("Recording failed: %s", error, exc_info=not expected)
                self.daemon.gaps.note(str(self.root), describe(error), queued)

        queued = time.time()
        self._queue = self.daemon.spawn(run(self._queue))

    async def drain(self) -> None:
        """Wait for the jobs queued so far. A job must not call it."""
        await self.caught_up.wait()
        if self._queue:
            await asyncio.wait([self._queue])

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        """Have the folder and its timeline to oneself, for a request from the user."""
        self.settings.latest()
        if self.settings.error:
            raise self.settings.error
        async with self.requests, self.lock:
            await self.drain()
            yield

    def relative(self, path: str) -> str | None:
        """An absolute path as the project knows it, or None if it lies outside."""
        real, root = real_path(path), on_disk(self.root)
        return str(real.relative_to(root)) if root in real.parents else None

    def close(self) -> None:
        opened, self._workspace = self._workspace, None
        if opened:
            opened[1].close()

    def _notice_a_lost_store(self, thorough: bool) -> None:
        """With the store deleted, what the workspace remembers as stored would be missing."""
        if not (self.store.path / "objects").is_dir():
            ObjectStore.create(self.store.path).describe(self.root)
            thorough = True
        if thorough:
            with self.store.lock:
                self.store.reopen()
        if self.ledger.seen and not self.store.has(self.ledger.seen):
            self.close()

    def _changed_paths(self, snapshot: str) -> list[str]:
        if self.ledger.seen in (None, snapshot):
            return []
        try:
            return [change.path for change in compare(self.store, self.ledger.seen, snapshot)]
        except StoreError as error:
            # Damage to an earlier checkpoint must not stop new ones being taken.
            logging.warning("Authors are unknown: %s", error)
            return []
