"""When upkeep happens. Only a checkpoint sets it off, so an idle daemon does nothing."""

import asyncio
import logging
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...db.folders import first_root
from ...db.scrubbing import scrub
from ...features.cleanup.damage import LossMeter
from ...model.config import MEGABYTE, LiveConfig, Storage
from ...model.errors import ConfigError, StoreError, TurntreeError
from ...model.events import Event
from ...model.failures import describe
from ...model.reports import Health, Progress
from ...model.usage import over_budget
from ...objects.repository import disk_size, packed_size
from ...objects.store import ObjectStore
from ...stages import reach
from ...text import byte_size
from .holds import reconcile
from .thinning import Collector, thin_session

if TYPE_CHECKING:
    from ..services import Daemon

# A repack rewrites the whole store, so what is loose must be worth that.
LOOSE_OBJECTS = 2000
LOOSE_BYTES = 64 * MEGABYTE
LOOSE_SHARE = 0.25
# Over the budget, less is worth it: these shares of the store.
URGENT_GROWTH = 0.1
LOOSE_SHARE_NEAR_BUDGET = 0.02


@dataclass
class Account:
    """What is known of one project's store without looking at the disk."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    measured: int | None = None
    written_then: int = 0
    """The store's `bytes_written` at the time of `measured`."""
    collected: int = 0
    """Its size after the last `gc`. For one by an earlier daemon, that of its packs."""
    meter: LossMeter | None = None
    news: asyncio.Event = field(default_factory=asyncio.Event)
    minder: asyncio.Task[None] | None = None
    problem: str | None = None


class Upkeep:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._accounts: defaultdict[str, Account] = defaultdict(Account)
        self._configs: dict[Path, LiveConfig] = {}
        self._limits: dict[str, int | None] = {}
        """The sessions being thinned, each with the limit that was asked for meanwhile."""
        self._packing = asyncio.Lock()
        daemon.subscribers.add(self._notice)

    def turn(self, project: str) -> asyncio.Lock:
        """Held for the whole of any job that takes something out of a project."""
        return self._accounts[project].turn

    def working(self) -> bool:
        return any(account.turn.locked() for account in self._accounts.values())

    async def health(self, project: str) -> Health:
        account, size = self._accounts[project], await self.size(project)
        try:
            budget = int(self.settings(project).budget_mb * MEGABYTE)
        except ConfigError as error:
            return Health(daemon_running=True, problems=(error.message,), store_bytes=size)
        over = min(size, account.collected) > budget
        problem = account.problem or (over_budget(size, budget) if over else None)
        problems = (problem,) if problem else ()
        return Health(daemon_running=True, problems=problems, store_bytes=size, budget_bytes=budget)

    def settings(self, project: str) -> Storage:
        root = first_root(self._daemon.reader, project)
        if root not in self._configs:
            self._configs[root] = LiveConfig(self._daemon.home, root)
        config = self._configs[root].latest()
        if error := self._configs[root].error:
            raise error  # never thin by a default that the user meant to change
        return config.storage

    async def size(self, project: str, *, afresh: bool = False) -> int:
        account, store = self._accounts[project], await self._daemon.stations.store(project)
        if account.measured is None:
            account.collected = await asyncio.to_thread(packed_size, store.path)
        if afresh or account.measured is None:
            written = store.bytes_written
            account.measured, account.written_then = await asyncio.to_thread(store.size), written
        return account.measured + store.bytes_written - account.written_then

    async def loss_meter(self, project: str) -> LossMeter:
        """Use it with the project's turn."""
        account = self._accounts[project]
        account.meter = account.meter or LossMeter(await self._daemon.stations.store(project))
        return account.meter

    def resume(self) -> None:
        """Finish erasing what an earlier daemon was deleting for good."""
        for (project,) in self._daemon.reader.rows("SELECT project FROM cleanups WHERE erasing"):
            self._mind(project)

    def thin_session_soon(self, session: str, keep: int) -> None:
        """`thin_session` in the background. Safe to call anywhere, and after every checkpoint."""

        async def thin() -> None:
            try:
                await thin_session(self._daemon, session, keep)
            finally:
                if (latest := self._limits.pop(session)) is not None:
                    self.thin_session_soon(session, latest)

        if session in self._limits:
            self._limits[session] = keep
        else:
            self._limits[session] = None
            self._daemon.spawn(thin())

    async def pack(self, project: str, progress: Callable[[Progress], None] | None) -> int:
        """Drop what no checkpoint needs, and return the size. Call it with the project's turn.

        With no `progress` nobody is waiting, so the agent and the user's builds come first.
        """
        daemon, account = self._daemon, self._accounts[project]
        store, erasing = await daemon.stations.store(project), self._erasing(project)
        if progress:
            progress(Progress("Packing the store, in MB", await self.size(project) // MEGABYTE))
        await reconcile(daemon, project)
        stop = threading.Event()
        try:
            async with self._packing:
                await asyncio.to_thread(store.repack, stop=stop, nice=0 if progress else 19)
        finally:
            stop.set()  # a daemon that is stopping does not wait for it
        if erasing:
            reach("gc.erasing")
            await scrub(daemon.writer)
            if (
                daemon.home.staging_repos.exists()
            ):  # they hold copies of whatever was pushed or pulled
                await asyncio.to_thread(shutil.rmtree, daemon.home.staging_repos)
            async with daemon.writer.transaction() as write:
                await write.execute("UPDATE cleanups SET erasing = 0 WHERE project = ?", project)
        account.collected, account.problem = await self.size(project, afresh=True), None
        daemon.publish("stored", project=project)
        return account.collected

    def _erasing(self, project: str) -> bool:
        sql = "SELECT erasing FROM cleanups WHERE project = ?"
        return bool(self._daemon.reader.value(sql, project))

    def _notice(self, event: Event) -> None:
        if event.type == "checkpoint" and event.project:
            self._mind(event.project)

    def _mind(self, project: str) -> None:
        account = self._accounts[project]
        account.news.set()
        if account.minder is None or account.minder.done():
            account.minder = self._daemon.spawn(self._look_after(project, account))

    async def _look_after(self, project: str, account: Account) -> None:
        """Act at once on a store that has outgrown its budget, and otherwise in a quiet moment."""
        try:
            while True:
                account.news.clear()
                if await self._urgent(project):
                    await self._collect(project, pack=True)
                try:
                    async with asyncio.timeout(self.settings(project).quiet_seconds):
                        await account.news.wait()
                except TimeoutError:
                    await self._tidy(project)
                    if not account.news.is_set():
                        return
        except (TurntreeError, OSError) as error:
            logging.warning("Upkeep failed: %s", error)
            account.problem = f"The store is not being packed. {describe(error)}"
            self._daemon.publish("stored", project=project)
            await asyncio.sleep(Storage().quiet_seconds)  # or every step would try again

    async def _urgent(self, project: str) -> bool:
        budget, size = self.settings(project).budget_mb * MEGABYTE, await self.size(project)
        collected = self._accounts[project].collected
        has_grown = size - collected > max(budget, collected) * URGENT_GROWTH
        return self._erasing(project) or (size > budget and has_grown)

    async def _tidy(self, project: str) -> None:
        for station in self._daemon.stations:
            if station.project == project:
                await station.save()
        store = await self._daemon.stations.store(project)
        size = await self.size(project, afresh=True)
        budget = self.settings(project).budget_mb * MEGABYTE
        pack = await asyncio.to_thread(_worth_packing, store, size, budget)
        if pack or size > budget:
            await self._collect(project, pack=pack)

    async def _collect(self, project: str, *, pack: bool) -> None:
        account, store = self._accounts[project], await self._daemon.stations.store(project)
        async with self.turn(project):
            size, free = await self.size(project), shutil.disk_usage(store.path).free
            if free < size:
                raise StoreError(f"That needs {byte_size(size)}, and {byte_size(free)} is free.")
            done = await Collector(self._daemon, project, store).run(pack=pack)
            account.collected, account.problem = done.bytes_after or size, None
        self._daemon.publish("stored", project=project)


def _worth_packing(store: ObjectStore, size: int, budget: float) -> bool:
    packed = packed_size(store.path)
    loose = disk_size(store.path / "objects") - packed
    return (
        store.has_linked_packs()
        or loose > max(LOOSE_BYTES, packed * LOOSE_SHARE)
        or (packed <= budget < size and loose > size * LOOSE_SHARE_NEAR_BUDGET)
        or (budget < size and loose > size * URGENT_GROWTH)
        or sum(1 for _ in store.loose_objects()) > LOOSE_OBJECTS
    )
