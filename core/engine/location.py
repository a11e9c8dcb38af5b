"""Where a folder is, and which project it is in. Both can change while its worker runs."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from ..db.folders import last_root
from ..model.config import LiveConfig
from ..model.home import Home
from ..model.records import Folder
from ..objects.store import ObjectStore

_PATH_MAX = 1024


class Location:
    """Keeps the root open, so that the system can tell a renamed folder from a deleted one.

    That also stops its inode being reused. Use it only on the event loop.
    """

    def __init__(self, record: Folder, store: ObjectStore, home: Home) -> None:
        self.record, self.store, self._home = record, store, home
        self.root = Path(record.root)
        self.settings = LiveConfig(home, self.root)
        self._descriptor: int | None = None

    def update(self, record: Folder, store: ObjectStore) -> None:
        if record.root != self.record.root:
            self.root = Path(record.root)
            self.settings = LiveConfig(self._home, self.root)
        self.record, self.store = record, store

    def hold(self) -> None:
        """Take the folder that is at the root now to be this one."""
        with suppress(OSError):  # the next look reports a root that cannot be read
            descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
            self.release()
            self._descriptor = descriptor

    def release(self) -> None:
        """Close the root, which would keep its disk from being unmounted."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def in_place(self) -> bool:
        return self.is_at(self.root)

    def renamed_to(self) -> Path | None:
        """The folder's new path. None if it is in place or deleted, or the system cannot tell."""
        if self._descriptor is None or self.in_place():
            return None
        path = _path_of(self._descriptor)
        return path if path and self.is_at(path) else None

    def has_left(self) -> bool:
        """Whether the files at the root are missing for another reason than their deletion.

        Removing a worktree is how work in it ends, so its last checkpoint keeps its files.
        """
        if self.in_place():
            return False
        removed = self.record.worktree is not None and not self.root.is_dir()
        return removed or last_root(self.record) != self.root or self._exists_elsewhere()

    def _exists_elsewhere(self) -> bool:
        if self._descriptor is None:
            return False
        if path := _path_of(self._descriptor):
            return self.is_at(path)
        try:
            return os.fstat(self._descriptor).st_nlink > 0
        except OSError:  # as for a folder that was deleted on a file server
            return False

    def is_at(self, path: Path) -> bool:
        if self._descriptor is None:
            return False
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.lstat(path))
        except OSError:
            return False


class Located:
    """The base of a folder and its worker, which share one `Location`."""

    location: Location

    @property
    def record(self) -> Folder:
        return self.location.record

    @property
    def root(self) -> Path:
        return self.location.root

    @property
    def project(self) -> str:
        return self.location.record.project

    @property
    def store(self) -> ObjectStore:
        return self.location.store

    @property
    def settings(self) -> LiveConfig:
        return self.location.settings


def _path_of(descriptor: int) -> Path | None:
    with suppress(OSError):
        if command := getattr(fcntl, "F_GETPATH", None):  # macOS
            path = fcntl.fcntl(descriptor, command, bytes(_PATH_MAX))
            return Path(os.fsdecode(path.partition(b"\0")[0]))
        return Path(os.readlink(f"/proc/self/fd/{descriptor}"))
    return None
