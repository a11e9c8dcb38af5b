"""Files outside the project. They are guarded only while a tool that names them is running."""

import glob
import os
import stat
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ..workspace import access
from ..workspace.coverage import is_under
from ..workspace.rebuildable import MARKERS, USUAL
from .files import Found, stamp_of, status_at

MOST_FILES = 5000
TOO_MANY = f"only {MOST_FILES:,} files outside the project are guarded for one command"
_SYSTEM = frozenset({"/dev", "/proc", "/sys"})
_REBUILDABLE = frozenset(USUAL.split())


def expand(patterns: Iterable[str]) -> list[str]:
    """Absolute paths and globs, with the symlinks above them resolved."""
    paths: list[str] = []
    for pattern in patterns:
        with suppress(OSError, ValueError):
            is_glob = glob.has_magic(pattern) and not os.path.lexists(pattern)
            # Each wildcard folder multiplies the work, and the agent is waiting.
            if is_glob and sum(map(glob.has_magic, pattern.split("/"))) > 2:
                continue
            for path in islice(glob.iglob(pattern), MOST_FILES) if is_glob else [pattern]:
                above, name = os.path.split(os.path.normpath(path))
                paths.append(os.path.join(os.path.realpath(above), name))
                if os.path.islink(path) and os.path.isfile(path):  # a redirect follows it
                    paths.append(os.path.realpath(path))
    return list(dict.fromkeys(paths))


class Outside:
    def __init__(self, stamps: dict[str, int | None]) -> None:
        self.stamps = stamps
        """Each guarded path's stamp, or None if it is missing."""
        self.incomplete: set[str] = set()
        """The paths that were past the limit, or whose files were."""

    def add(self, paths: Collection[str], excluded: Collection[str]) -> dict[str, Found]:
        """Start guarding these files and folders, but for what is in `excluded`."""
        found, barred = {}, _SYSTEM.union(excluded)
        waiting = deque((path, path) for path in paths if not is_under(path, barred))
        for _ in range(MOST_FILES):
            if not waiting:
                break
            path, named = waiting.popleft()
            now, status = time.time_ns(), _status(path)
            if status and stat.S_ISDIR(status.st_mode):
                room = max(MOST_FILES - len(waiting), 0)
                inner = list(islice(_inside(path, path == named), room + 1))
                self.incomplete.update([path] * (len(inner) > room))
                waiting += ((each, named) for each in inner[:room] if each not in barred)
            if path not in self.stamps:
                self.stamps[path] = status and stamp_of(status, now)
                if status:
                    found[path] = Found(status, stamp_of(status, now))
        self.incomplete.update(os.path.dirname(p) if p != named else p for p, named in waiting)
        return found

    def scan(self) -> dict[str, Found]:
        found = {}
        for path, known in self.stamps.items():
            now, status = time.time_ns(), _status(path)
            if (status and access.stamp(status)) != known:
                self.stamps[path] = stamp = status and stamp_of(status, now)
                found[path] = Found(status, stamp or 0)
        return found

    def deleted_incomplete(self) -> list[str]:
        gone = [path for path in self.incomplete if not os.path.lexists(path)]
        self.incomplete.difference_update(gone)
        return gone


def _inside(folder: str, named: bool) -> Iterator[str]:
    marked = any(os.path.lexists(os.path.join(folder, each)) for each in MARKERS)
    usual = os.path.basename(folder) in _REBUILDABLE and "/.git/" not in folder
    if named or not (marked or usual):
        with suppress(OSError), os.scandir(folder) as items:
            yield from (item.path for item in items)


def _status(path: str) -> os.stat_result | None:
    status = status_at(path)
    guardable = status and stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    return status if guardable else None
