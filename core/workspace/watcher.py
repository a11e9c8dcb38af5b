"""Which paths have changed, by inotify.

The kernel queues an event before the writer's call returns, so emptying the queue is an exact
barrier. Wherever that cannot be relied on the watcher gives up, and a `Sweep` takes its place.
"""

import errno
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..objects.snapshots import join
from .access import settled, stamp

if sys.platform == "linux" or TYPE_CHECKING:
    from inotify_simple import INotify, flags

    _EVENTS = (
        flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        | flags.MOVED_FROM | flags.MOVED_TO | flags.EXCL_UNLINK | flags.ONLYDIR
    )  # fmt: skip

# Another machine, or a program behind the mount, can change these without an event.
_SHARED_FILE_SYSTEMS = re.compile(
    r"nfs\d?|cifs|smb.*|fuse(\..*)?|9p|virtiofs|vboxsf|prl_fs|fakeowner|drvfs"
    r"|ceph|afs|lustre|gpfs|beegfs|gfs2|ocfs2"
)


class Watcher:
    def __init__(self, wanted: bool, most: int = sys.maxsize) -> None:
        self.description, self._most = "inotify", most
        self._inotify: Any = None
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self._stamps: dict[str, int] = {}
        self._devices: set[int] = set()
        if not wanted:
            self.give_up("recording.watcher asks for it")
        elif sys.platform != "linux":
            self.give_up("this system has no inotify")
        else:
            try:
                self._inotify = INotify(nonblocking=True)
            except OSError as error:
                self.give_up(f"inotify cannot start: {error.strerror}")

    @property
    def active(self) -> bool:
        return self._inotify is not None

    def watch(self, folder: str, descriptor: int, status: os.stat_result) -> bool:
        """Watch an open folder. Call this before listing it, so that no change is missed.

        True unless it was watched already, or nothing is.
        """
        if not self.active or self._stamps.get(folder) == stamp(status):
            return False
        if len(self._watches) > self._most:
            self.give_up("there are too many folders to watch")
            return True
        device = status.st_dev
        try:
            if device not in self._devices:
                self._devices.add(device)
                if _SHARED_FILE_SYSTEMS.fullmatch(kind := file_system(device)):
                    self.give_up(f"inotify misses changes on {kind}")
                    return True
            watch = self._inotify.add_watch(f"/proc/self/fd/{descriptor}", _EVENTS)
        except OSError as error:
            exhausted = error.errno == errno.ENOSPC
            self.give_up("fs.inotify.max_user_watches is used up" if exhausted else str(error))
            return True
        if is_new := self._watches.get(folder) != watch:
            self.forget(folder)
        # The folder may have moved here, along with its parent, and may yet move back.
        self._stamps.pop(self._folders.get(watch, folder), None)
        self._watches[folder] = watch
        self._folders[watch] = folder
        if settled(status):
            self._stamps[folder] = stamp(status)
        return bool(is_new)

    def forget(self, folder: str) -> None:
        watch = self._watches.pop(folder, None)
        self._stamps.pop(folder, None)
        # A folder that has moved keeps its watch, perhaps already under its new name.
        if watch is not None and self._folders.get(watch) == folder:
            del self._folders[watch]
            with suppress(OSError):  # The kernel drops the watch of a deleted folder.
                self._inotify.rm_watch(watch)

    def drain(self) -> set[str] | None:
        """The paths changed since the last call, or None if only a scan can tell."""
        if not self.active:
            return None
        changed: set[str] = set()
        complete = True
        for watch, mask, _, name in self._inotify.read(timeout=0):
            folder = self._folders.get(watch)
            if mask & flags.Q_OVERFLOW or (folder == "" and not name):
                complete = False
            elif folder is not None:
                changed.add(join(folder, name) if name else folder)
        return changed if complete else None

    def give_up(self, reason: str) -> None:
        self.description = f"scan ({reason})"
        if self.active:
            self._inotify.close()
        self._inotify = None
        self._folders.clear()
        self._watches.clear()


def most_watches() -> int:
    """How many folders all of the user's programs may watch."""
    with suppress(OSError, ValueError):
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_text())
    return 8192


def file_system(device: int) -> str:
    number = f"{os.major(device)}:{os.minor(device)}"
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, source = line.partition(" - ")
        if mount.split()[2:3] == [number]:
            return source.split()[0]
    return ""
