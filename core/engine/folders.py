"""The folders that have a worker, and the object stores of their projects."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..db.checkpoints import head_of
from ..db.folders import first_root
from ..db.transaction import Transaction
from ..model.records import Folder, new_id
from ..objects.snapshots import list_folder
from ..objects.store import ObjectStore
from ..workspace.roots import check_root, inode_of, moved_from
from .folder_worker import FolderWorker
from .shared import Shared
from .tasks import Mailbox, finish
from .working_folder import WorkingFolder


class Folders:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._reader, self._write = shared, shared.reader, shared.writer.submit
        self._workers: dict[str, FolderWorker] = {}
        self._stores: dict[str, ObjectStore] = {}
        self._lookups, self._store_openings = Mailbox(), Mailbox()

    def __iter__(self) -> Iterator[FolderWorker]:
        return iter(list(self._workers.values()))

    async def of(self, folder: str) -> FolderWorker:
        return self._workers.get(folder) or await self._start(self._reader.get(Folder, folder))

    async def open(self, root: Path) -> FolderWorker:
        """The worker for a root folder, which becomes a project if it is new.

        For hooks: it does not wait until a new or moved folder is in the database.
        """
        return await self._lookups.post(partial(self._find_or_add, root, checked=True))

    async def at(self, root: Path, *, checked: bool = True) -> FolderWorker:
        """Like `open`, but waits for the database. Unless `checked`, any root is accepted."""
        worker = await self._lookups.post(partial(self._find_or_add, root, checked))
        return await self._saved(worker)

    async def known(self, root: Path) -> FolderWorker | None:
        """The folder recorded at this root, or recorded elsewhere and since renamed to it."""
        worker = await self._lookups.post(partial(self._find, root))
        return worker and await self._saved(worker)

    async def store(self, project: str) -> ObjectStore:
        async def open_once() -> None:  # opening may create or repair it, so do it only once
            if project not in self._stores:
                path = self._shared.home.store(project)
                self._stores[project] = await asyncio.to_thread(ObjectStore.create, path)

        if project not in self._stores:
            await self._store_openings.post(open_once)
        return self._stores[project]

    async def move(self, folder: Folder, root: Path) -> None:
        await self._saved(await self._lookups.post(partial(self._move, folder, root)))

    async def remove(self, folder: str, command: Callable[[Transaction], None]) -> None:
        """Stop a folder's worker, and then apply a command that frees its root."""
        if worker := self._workers.pop(folder, None):
            await worker.post(WorkingFolder.close)
        await self._write(command)
        self._workers.pop(folder, None)  # a request may have started another meanwhile

    async def _find(self, root: Path) -> FolderWorker | None:
        if worker := next((each for each in self if each.root == root), None):
            return worker
        if folder := self._reader.first(Folder, root=str(root)):
            return await self._start(folder)
        if root.is_dir() and (folder := moved_from(self._reader, root)):
            if await self._resembles(folder, root):
                return await self._move(folder, root)
            identifier = folder.id
            self._shared.spawn(self._write(lambda tx: tx.update(Folder, identifier, inode=0)))
        return None

    async def _find_or_add(self, root: Path, checked: bool) -> FolderWorker:
        if worker := await self._find(root):
            return worker
        if checked:
            check_root(root, self._shared.config.latest().recording)
        inode = inode_of(root) if root.is_dir() else 0
        folder = Folder(id=new_id(), project=new_id(), root=str(root), inode=inode)
        self._save_soon(worker := await self._start(folder))
        return worker

    async def _move(self, folder: Folder, root: Path) -> FolderWorker:
        await self.store(folder.project)
        old = self._workers.pop(folder.id, None)
        worker = await self._start(replace(folder, root=str(root), inode=inode_of(root)))
        if old:  # both workers use the same stat cache file
            closed = self._shared.spawn(old.post(WorkingFolder.close))
            worker.post(lambda _: finish(closed))
        self._save_soon(worker)
        return worker

    async def _start(self, folder: Folder) -> FolderWorker:
        store = await self.store(folder.project)
        if folder.id not in self._workers:
            self._workers[folder.id] = FolderWorker(folder, store, self._shared)
        return self._workers[folder.id]

    def _save_soon(self, worker: FolderWorker) -> None:
        failed = partial(self._shared.gaps.note_failure, worker.root, None)
        self._write(partial(_save, worker), on_failure=failed)

    async def _saved(self, worker: FolderWorker) -> FolderWorker:
        if not self._reader.first(Folder, id=worker.id, root=str(worker.root)):
            await self._write(partial(_save, worker))
        return worker

    async def _resembles(self, folder: Folder, root: Path) -> bool:
        """Whether most top-level names match. The inode alone is not enough: inodes are reused."""
        head = head_of(self._reader, folder.id)
        if head is None or head.snapshot is None:
            return False
        names = list_folder(await self.store(folder.project), head.snapshot).keys()
        return 2 * len(names & set(os.listdir(root))) > len(names)


def _save(worker: FolderWorker, tx: Transaction) -> None:
    tx.upsert(worker.record, update=["root", "inode"])
    worker.store.describe(first_root(tx, worker.project))
