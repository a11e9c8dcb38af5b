"""What is at a guarded path, now and once a restore has changed the recorded files."""

import os
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..model.files import EntryKind
from ..objects.snapshots import Difference
from ..workspace.access import GONE, unreadable
from ..workspace.coverage import ancestors
from ..workspace.names import Folding
from .files import version_of


class Occupant(NamedTuple):
    kind: EntryKind | None
    """None if there is a `problem`."""
    status: os.stat_result | None = None
    """None if the restore of the recorded files is yet to make it."""
    problem: str | None = None

    @property
    def is_folder(self) -> bool:
        return self.kind is EntryKind.FOLDER


def rooted(root: Path, path: str) -> tuple[Path, str]:
    """The folder that a guarded path starts from, and the rest of the path."""
    return (Path("/"), path[1:]) if path.startswith("/") else (root, path)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/" * path.startswith("/")


class FolderView:
    """Looks at each path once, and never through a symlink."""

    def __init__(self, root: Path, folding: Folding, recorded: Iterable[Difference]) -> None:
        self.root, self.key = root, folding.key
        self._recorded: dict[str, Difference] = {}
        for each in recorded:
            if each.new or self.key(each.path) not in self._recorded:
                self._recorded[self.key(each.path)] = each
        self._entered = {
            a for path, each in self._recorded.items() if each.new for a in ancestors(path)
        }
        self.now, self.then = cache(self._now), cache(self._then)

    def place(self, path: str) -> str:
        return os.path.join(self.root, path)

    def recorded_change(self, path: str) -> Difference | None:
        return self._recorded.get(self.key(path))

    def is_replaced(self, path: str) -> bool:
        """Whether the restore of the recorded files creates, deletes or replaces the path."""
        if (change := self.recorded_change(path)) is None:
            return False
        return not (change.old and change.new and not (change.old.blob or change.new.blob))

    def gains_recorded_files(self, folder: str) -> bool:
        return self.key(folder) in self._entered

    def names_in(self, folder: str) -> list[str] | None:
        try:
            return os.listdir(self.place(folder))
        except OSError:
            return None

    def lasting_folder(self, path: str) -> str:
        """The nearest folder above a path that is there both before the restore and after it."""
        for folder in ancestors(path):
            if (there := self.then(folder)) and there.is_folder and there.status:
                return folder
        return "/" if path.startswith("/") else ""

    def missing_above(self, path: str) -> Iterator[str]:
        return (folder for folder in ancestors(path) if self.then(folder) is None)

    def _now(self, path: str) -> Occupant | None:
        if (above := parent_of(path)) not in ("", "/"):
            parent = self.now(above)
            if not (parent and parent.is_folder):
                return None
        try:
            status = os.lstat(self.place(path))
        except OSError as error:
            return None if error.errno in GONE else Occupant(None, problem=unreadable(error))
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            return Occupant(None, status, "a socket, pipe or device is in its place")
        return Occupant(version_of(status).kind, status)

    def _then(self, path: str) -> Occupant | None:
        if (change := self.recorded_change(path)) and self.is_replaced(path):
            return Occupant(change.new.kind) if change.new else None
        if (above := parent_of(path)) not in ("", "/"):
            parent = self.then(above)
            if not (parent and parent.is_folder and parent.status):
                return None
        return self.now(path)
