"""The folders that have a worker, and the object stores of their projects."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..db.folders import displaced_root, first_root, last_root
from ..db.transaction import Transaction
from ..disk import store_errors
from ..guard.store import store_path
from ..model.records import Folder, new_id
from ..objects.store import ObjectStore
from ..workspace import access
from ..workspace.names import real_path
from ..workspace.roots import (
    check_root,
    find_renamed,
    inode_of,
    main_checkout,
    moved_from,
    renamed_around,
)
from ..workspace.worktrees import linked_git_folder, worktree_at
from .folder_worker import FolderWorker
from .recognition import is_replaced, is_same_folder
from .shared import Shared
from .tasks import Mailbox
from .working_folder import WorkingFolder


class Folders:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._reader, self._write = shared, shared.reader, shared.writer.submit
        self._workers: dict[str, FolderWorker] = {}
        self._stores: dict[str, ObjectStore] = {}
        self._former_roots: dict[Path, str] = {}
        """An open agent may go on naming the path that its folder had when it started."""
        self._lookups, self._store_openings = Mailbox(), Mailbox()

    def __iter__(self) -> Iterator[FolderWorker]:
        return iter(list(self._workers.values()))

    async def of(self, folder: str) -> FolderWorker:
        """A folder's worker. If the folder has been renamed, the worker follows it."""
        worker = self._workers.get(folder) or await self._start(self._reader.get(Folder, folder))
        if not worker.location.in_place():
            await self._lookups.post(partial(self._locate, worker))
        return worker

    async def open(self, root: Path) -> FolderWorker:
        """The worker for a root folder, which if it is new becomes a project, or joins one.

        For hooks: it does not wait until a new or moved folder is in the database.
        """
        return await self._lookups.post(partial(self._find_or_add, root, checked=True))

    async def at(self, root: Path, *, checked: bool = True) -> FolderWorker:
        """Like `open`, but waits for the database. Unless `checked`, any root is accepted."""
        worker = await self._lookups.post(partial(self._find_or_add, root, checked))
        return await self._saved(worker)

    async def known(self, root: Path) -> FolderWorker | None:
        """The folder recorded at this root or since renamed to it, or a project's new worktree."""
        worker = await self._lookups.post(partial(self._find_in_project, root))
        return worker and await self._saved(worker)

    def formerly_at(self, path: Path) -> FolderWorker | None:
        """The folder that held this path, if this daemon has seen it move."""
        former = (self._former_roots.get(each) for each in (path, *path.parents))
        return self._workers.get(next(filter(None, former), ""))

    async def store(self, project: str) -> ObjectStore:
        async def open_once() -> None:  # opening may create or repair it, so do it only once
            if project not in self._stores:
                path = self._shared.home.store(project)
                self._stores[project] = await asyncio.to_thread(ObjectStore.create, path)

        if project not in self._stores:
            await self._store_openings.post(open_once)
        return self._stores[project]

    async def move(self, folder: Folder, root: Path) -> None:
        """Give a folder this root. A folder that had it keeps its timeline, and has no root."""
        worker = await self._start(folder)
        await self._lookups.post(partial(self._move, worker, root))
        if not linked_git_folder(root):  # if it was a worktree, it goes on as a fork
            self._update(worker, replace(worker.record, worktree=None))
            await self._shared.writer.wait_until_applied()
        await self._saved(worker)

    async def vacate(self, root: Path) -> None:
        """Free a root for a new folder. A folder that had it keeps its timeline."""

        async def vacate() -> None:
            if worker := await self._stored_at(root):
                await self._follow(worker)
            if worker and worker.root == root:
                self._displace(worker)

        await self._lookups.post(vacate)

    async def remove(self, folder: str, command: Callable[[Transaction], None]) -> None:
        """Stop a folder's worker, and then apply a command that frees its root."""
        if worker := self._workers.pop(folder, None):
            await worker.post(WorkingFolder.close)
        await self._write(command)
        self._workers.pop(folder, None)  # a request may have started another meanwhile
        with store_errors("remove a folder's guarded files"):
            await asyncio.to_thread(
                access.remove, store_path(self._shared.home.folder_state(folder))
            )

    async def _find_or_add(self, root: Path, checked: bool) -> FolderWorker:
        if worker := await self._find_in_project(root):
            return worker
        for outer in renamed_around(self._reader, root, root) if root.is_dir() else ():
            if worker := await self._find(outer):
                return worker
        if checked:
            check_root(root, self._shared.config.latest().recording)
        main = None
        if worktree := worktree_at(root):  # the main checkout is always the project's first folder
            main = await self._add(main_checkout(self._reader, worktree.repository), None)
        return await self._add(root, main)

    async def _find_in_project(self, root: Path) -> FolderWorker | None:
        if worker := await self._find(root):
            return worker
        if worktree := worktree_at(root):
            main = await self._find(main_checkout(self._reader, worktree.repository))
            return main and await self._add(root, main)
        # Until its main checkout is known, a git folder that is kept apart stands for it.
        if (apart := linked_git_folder(root)) and (worker := await self._stored_at(apart)):
            await self._move(worker, root)
        return worker

    async def _find(self, root: Path) -> FolderWorker | None:
        here = await self._stored_at(root)
        if here and not here.location.in_place():
            await self._follow(here)
        if not root.is_dir():
            return here or self.formerly_at(root)
        if here and here.location.is_at(real_path(root)):
            return here
        here = here if here and here.root == root else None
        found = await self._moved_to(root) or here
        if here and found is here and is_replaced(self._reader, here.record, here.store):
            self._displace(here)
            return None
        if found:
            await self._move(found, root)
        return found

    async def _stored_at(self, root: Path) -> FolderWorker | None:
        if worker := next((each for each in self if each.root == root), None):
            return worker
        folder = self._reader.first(Folder, root=str(root))
        # A folder's worker knows of a move before the database does.
        return await self._start(folder) if folder and folder.id not in self._workers else None

    async def _moved_to(self, root: Path) -> FolderWorker | None:
        """The folder that has come to this root from elsewhere."""
        if worker := next((each for each in self if each.location.is_at(root)), None):
            return worker
        rival = await self._stored_at(root)
        for folder in moved_from(self._reader, root):
            worker = await self._start(folder)
            if worker.location.in_place():  # the database has yet to hear where it is
                continue
            if is_same_folder(self._reader, worker, root, rival):
                return worker
            self._update(worker, replace(worker.record, inode=0))  # it has been reused
        return None

    async def _locate(self, worker: FolderWorker) -> None:
        if worker.root.is_dir():
            await self._find(worker.root)
        else:
            await self._follow(worker)

    async def _follow(self, worker: FolderWorker) -> None:
        """If the folder has been renamed, give it its new root."""
        root = worker.location.renamed_to()
        if root is None and last_root(worker.record) == worker.root:
            root = find_renamed(worker.record)
            if root and not is_same_folder(self._reader, worker, root, await self._stored_at(root)):
                root = None
        if root:
            await self._move(worker, root)

    async def _add(self, root: Path, main: FolderWorker | None) -> FolderWorker:
        """Add a worktree of the `main` checkout, or else a new project."""
        project, origin = (main.project, main.id) if main else (new_id(), None)
        folder = Folder(id=new_id(), project=project, root=str(root), origin=origin)
        worker = await self._start(_placed(folder, root))
        worker.location.hold()
        self._save_soon(worker)
        return worker

    async def _move(self, worker: FolderWorker, root: Path) -> None:
        if (other := await self._stored_at(root)) and other is not worker:
            self._displace(other)
        if root != worker.root:
            self._former_roots[worker.root] = worker.id
        self._update(worker, _placed(worker.record, root))
        worker.location.hold()

    def _displace(self, worker: FolderWorker) -> None:
        """Free a folder's root for another folder. Its timeline stays."""
        record = replace(worker.record, root=displaced_root(worker.record))
        if worker.location.in_place():
            worker.location.release()
        self._update(worker, record)

    def _update(self, worker: FolderWorker, record: Folder) -> None:
        if record != worker.record:
            worker.location.update(record, worker.store)
            self._save_soon(worker)

    async def _start(self, folder: Folder) -> FolderWorker:
        store = await self.store(folder.project)
        if folder.id not in self._workers:
            self._workers[folder.id] = FolderWorker(folder, store, self._shared)
        return self._workers[folder.id]

    def _save_soon(self, worker: FolderWorker) -> None:
        failed = partial(self._shared.gaps.note_failure, worker.root, None)
        self._write(partial(_save, worker.record, worker.store), on_failure=failed)

    async def _saved(self, worker: FolderWorker) -> FolderWorker:
        record = worker.record
        same = {"root": record.root, "inode": record.inode}
        if not self._reader.first(Folder, id=record.id, **same):
            await self._write(partial(_save, record, worker.store))
        return worker


def _placed(folder: Folder, root: Path) -> Folder:
    """The record of a folder that is at this root."""
    worktree = worktree_at(root)
    return replace(
        folder,
        root=str(root),
        inode=inode_of(root) if root.is_dir() else 0,
        worktree=worktree.identity if worktree else folder.worktree,
    )


def _save(folder: Folder, store: ObjectStore, tx: Transaction) -> None:
    # The write that freed this root may have failed.
    if (other := tx.first(Folder, root=folder.root)) and other.id != folder.id:
        tx.update(Folder, other.id, root=displaced_root(other))
    tx.upsert(folder, update=["root", "inode", "worktree"])
    store.describe(first_root(tx, folder.project))
