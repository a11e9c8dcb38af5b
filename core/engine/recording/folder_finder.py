"""Deciding which recorded folder a path belongs to, and when to start recording a new one."""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

from ...agents.registry import agents_data_folders
from ...db.checkpoints import head_of
from ...model.config import MEGABYTE
from ...model.errors import NotFoundError, RefusedError
from ...model.home import Home
from ...model.records import Folder
from ...workspace.coverage import PastCoverage
from ...workspace.names import on_disk, real_path
from ...workspace.roots import is_repository, root_for
from ...workspace.usergit import is_linked_worktree
from ..folder_worker import FolderWorker
from ..folders import Folders
from ..shared import Shared

SMALL_FILES, SMALL_BYTES = 2000, 100 * MEGABYTE
PERSONAL_FOLDERS = ("Desktop", "Documents", "Downloads")


class Evidence(IntEnum):
    """How surely an agent works at a path. More evidence lets more kinds of folder be recorded."""

    MENTIONED = auto()
    """Enough for a folder that is recorded already, or a git worktree."""
    ENTERED = auto()
    """Also enough for a repository."""
    WRITTEN = auto()
    """Also enough for a small folder of the user's."""
    GIVEN = auto()
    """The user gave the agent this folder. Enough for one of any size."""


@dataclass
class FolderFinder:
    shared: Shared
    folders: Folders
    home: FolderWorker
    """The folder in which the session began."""
    visited: list[FolderWorker]
    """The folders that the conversation has worked in, which may not be in the database yet."""
    missing: set[Path]
    """Where this turn's calls were to write, up to the first name that did not exist."""

    async def find(self, path: str | Path, evidence: Evidence) -> FolderWorker | None:
        directory, below = _nearest_directory(path)
        around = [each for each in self.visited if directory.is_relative_to(each.root)]
        if outer := max(around, key=lambda each: len(each.root.parts), default=None):
            inner = _innermost_repository(directory, outer.root)
            if inner and self._is_separate(inner, outer):
                root = inner
            elif outer.record.worktree:
                root = outer.root  # another worktree may have taken its path
            else:
                return outer
        else:
            root = root_for(self.shared.reader, directory)
            if below and evidence is Evidence.WRITTEN:
                self.missing.add(directory / below[0])
            if not is_repository(root):
                root = next((each for each in reversed(root.parents) if each in self.missing), root)
        if not await self._is_worth_recording(root, evidence):
            return outer
        try:
            worker = await self.folders.open(root)
        except (RefusedError, NotFoundError):  # it is too wide to be a project, or has just gone
            return outer
        if worker not in self.visited:
            self.visited.insert(0, worker)
        return worker

    def overlapping(self, folder: FolderWorker) -> list[FolderWorker]:
        """The visited folders that record some of the same files as this one."""
        others = (each for each in self.visited if each is not folder)
        return [each for each in others if self._covers(each, folder) or self._covers(folder, each)]

    def is_scratch(self, path: str) -> bool:
        """Whether nobody expects a file to be recorded: a temporary one, or an agent's own."""
        temporary = _temporary_folders() - set(self.home.root.parents)
        return _is_within(real_path(path), (*temporary, *data_folders(self.shared.home)))

    def _covers(self, outer: FolderWorker, inner: FolderWorker) -> bool:
        inside = inner.record.worktree is None and outer.root in inner.root.parents
        return inside and not self._is_separate(inner.root, outer)

    def _is_separate(self, inner: Path, outer: FolderWorker) -> bool:
        """Whether a folder inside a recorded one is missing from that one's snapshots."""
        if is_repository(inner) and is_linked_worktree(inner):
            return True
        head = head_of(self.shared.reader, outer.id)
        if head is None or head.snapshot is None:
            return False
        path = str(inner.relative_to(outer.root))
        return bool(PastCoverage(outer.store, head.snapshot).blind_spot(path, is_folder=True))

    async def _is_worth_recording(self, root: Path, evidence: Evidence) -> bool:
        if self.shared.reader.first(Folder, root=str(root)):
            return True
        if is_repository(root) and is_linked_worktree(root):
            return True
        if evidence is Evidence.MENTIONED or _is_within(root, data_folders(self.shared.home)):
            return False
        if is_repository(root):
            return evidence > Evidence.ENTERED or not _is_hidden_in_home(root)
        holds_the_project = self.home.root.is_relative_to(root)
        if evidence is Evidence.ENTERED or holds_the_project or root in _temporary_folders():
            return False
        if evidence is Evidence.GIVEN:
            return True
        return self._is_the_users(root) and await asyncio.to_thread(_is_small, root)

    def _is_the_users(self, folder: Path) -> bool:
        """Whether a folder is among the user's work, and not the system's or a program's."""
        home = real_path(Path.home())
        if home not in folder.parents:
            return folder.parts[:2] == self.home.root.parts[:2]
        return not (_is_hidden_in_home(folder) or str(folder.relative_to(home)) in PERSONAL_FOLDERS)


def data_folders(home: Home) -> list[Path]:
    return [real_path(each) for each in (home.path, *agents_data_folders())]


def _is_hidden_in_home(folder: Path) -> bool:
    """Programs keep keys and their own repositories there, as in `~/.password-store`."""
    home = real_path(Path.home())
    names = folder.relative_to(home).parts if home in folder.parents else ()
    return names[:1] == ("Library",) or any(name.startswith(".") for name in names)


def _temporary_folders() -> set[Path]:
    return {real_path(tempfile.gettempdir()), real_path("/tmp")}


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _nearest_directory(path: str | Path) -> tuple[Path, tuple[str, ...]]:
    """The last directory on a path that exists, and the names that follow it."""
    with suppress(OSError):  # a link that only its owner may read
        path = os.path.realpath(path)
    found, (_, *names) = Path("/"), Path(path).parts
    while names and os.path.isdir(found / names[0]):
        found /= names.pop(0)
    return on_disk(found), tuple(names)


def _innermost_repository(directory: Path, outer: Path) -> Path | None:
    below = [directory, *directory.parents][: len(directory.parts) - len(outer.parts)]
    return next(filter(is_repository, below), None)


def _is_small(root: Path) -> bool:
    entries = size = 0
    for folder, folders, names in os.walk(root):
        entries += len(folders) + len(names)
        if entries > SMALL_FILES:
            return False
        for name in names:
            with suppress(OSError):  # a scan reports what it cannot read
                size += os.lstat(os.path.join(folder, name)).st_size
    return size <= SMALL_BYTES
