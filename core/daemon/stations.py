"""The folders that the daemon has open, and the stores of their projects."""

import asyncio
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..db.folders import first_root
from ..model.records import Checkpoint, Folder, new_id
from ..objects.snapshots import list_folder
from ..objects.store import ObjectStore
from ..workspace.known_roots import inode_of, moved_from
from ..workspace.roots import check_root
from .station import Station

if TYPE_CHECKING:
    from .services import Daemon


class Stations:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._open: dict[str, Station] = {}
        self._stores: dict[str, ObjectStore] = {}
        self._lock = asyncio.Lock()
        self._opening_store = asyncio.Lock()

    def __iter__(self) -> Iterator[Station]:
        return iter(list(self._open.values()))

    async def at(self, root: Path) -> Station:
        """The station for a root folder, which becomes a project if it is new."""
        async with self._lock:
            folder = await self.known(root) or await self._register(root)
        return await self.of(folder.id)

    async def of(self, folder_id: str) -> Station:
        if folder_id not in self._open:
            async with self._lock:
                folder = self._daemon.reader.get(Folder, folder_id)
                store = await self.store(folder.project)
                if folder_id not in self._open:
                    self._open[folder_id] = Station(self._daemon, folder, store)
        station = self._open[folder_id]
        station.last_used = time.monotonic()
        return station

    async def store(self, project: str) -> ObjectStore:
        if project not in self._stores:
            async with self._opening_store:  # opening makes or repairs it, so only one caller may
                if project not in self._stores:
                    path = self._daemon.home.store(project)
                    self._stores[project] = await asyncio.to_thread(ObjectStore.create, path)
        return self._stores[project]

    async def known(self, root: Path) -> Folder | None:
        """The folder recorded at this root, or recorded elsewhere and since renamed to it."""
        reader = self._daemon.reader
        if folder := reader.first(Folder, root=str(root)):
            return folder
        if root.is_dir() and (folder := moved_from(reader, root)):
            if await self._resembles(folder, root):
                return await self.move(folder, root)
            await self._daemon.writer.update(Folder, folder.id, inode=0)
        return None

    async def folder_for_history(self, root: Path) -> Folder:
        """A place for imported sessions. Nothing is read there, so it may be anywhere, or gone."""
        async with self._lock:
            return await self.known(root) or await self._add(root)

    async def move(self, folder: Folder, root: Path) -> Folder:
        if station := self._open.get(folder.id):
            await self._close(station)
        await self._daemon.writer.update(Folder, folder.id, root=str(root), inode=inode_of(root))
        (await self.store(folder.project)).describe(first_root(self._daemon.reader, folder.project))
        return self._daemon.reader.get(Folder, folder.id)

    async def retire(self, folder: Folder) -> None:
        """Free the root of a folder that was deleted. Its history stays."""
        if station := self._open.get(folder.id):
            await self._close(station)
        gone = f"{folder.root} (deleted, {folder.id})"
        await self._daemon.writer.update(Folder, folder.id, root=gone, inode=0)

    async def forget(self, folder: Folder) -> None:
        """Drop a folder in which nothing is recorded."""
        if station := self._open.get(folder.id):
            await self._close(station)
        async with self._daemon.writer.transaction() as write:
            await write.execute("DELETE FROM folders WHERE id = ?", folder.id)

    async def drain(self) -> None:
        for station in self:
            await station.settle()

    async def close_unused(self, seconds: float) -> None:
        """Watchers are a scarce resource, so a folder that nobody works in gives its own up."""
        for station in self:
            unused = time.monotonic() - station.last_used >= seconds
            busy = station.lock.locked() or station.requests.locked() or station.attended
            if unused and not (seconds and (busy or station.ledger.tools)):
                # The station stays, for a hook may already be waiting for its lock.
                await station.rest()

    async def _close(self, station: Station) -> None:
        await station.rest()
        self._open.pop(station.id, None)

    async def _register(self, root: Path) -> Folder:
        check_root(root, self._daemon.config.recording)
        return await self._add(root)

    async def _add(self, root: Path) -> Folder:
        inode = inode_of(root) if root.is_dir() else 0
        folder = Folder(id=new_id(), project=new_id(), root=str(root), inode=inode)
        (await self.store(folder.project)).describe(root)
        await self._daemon.writer.insert(folder)
        return folder

    async def _resembles(self, folder: Folder, root: Path) -> bool:
        """A deleted folder's inode is soon used again, so most of its names must be here too."""
        head = self._daemon.reader.find(Checkpoint, folder.head)
        if head is None or head.snapshot is None:
            return False
        names = list_folder(await self.store(folder.project), head.snapshot).keys()
        return 2 * len(names & set(os.listdir(root))) > len(names)
