"""Which paths have changed, where there is no watcher: by comparing stats with the index.

A folder whose own stamp is unchanged has the same names, so it is not listed again. What a sweep
finds is kept, with the time of the change, until a capture takes it.
"""

import os
import stat
import sys
import time
from array import array
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..objects.listings import Node
from ..objects.snapshots import join
from ..stages import reach
from . import access
from .access import stamp
from .coverage import ancestors
from .ignore import IGNORE_FILE
from .index import KnownFolder
from .stat_helper import Job, compare
from .stat_pool import StatPool

_CLOCK_REALTIME_COARSE = 5
_HUNDREDTH = 10_000_000


def disk_time() -> int:
    """The time that a write would give a file now. Linux's is a few milliseconds behind."""
    coarse = sys.platform == "linux"
    return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) if coarse else time.time_ns()


@dataclass(slots=True)
class _Swept:
    """What is kept about a folder between sweeps."""

    listed: int | None = None
    """The folder's stamp when it was last listed, if a new name would change that."""
    rules: int = 0
    """The stamp of its ignore file if that is itself ignored, as the index then has none."""
    node: Node | None = None
    """The version of the folder that `job` and `unstamped` describe."""
    job: Job = (b"", b"", b"")
    unstamped: tuple[str, ...] = ()
    """The names with no stamp to compare, such as files that had only just been written."""


class Sweep:
    """Each method that returns paths forgets them, so the caller must scan them."""

    def __init__(self, root: Path, top: KnownFolder) -> None:
        self._root, self._top, self._pool = root, top, StatPool()
        self._swept: dict[KnownFolder, _Swept] = {}
        self._found: dict[str, int] = {}
        """The ctime of each path that has changed."""
        self.partial = False
        """Whether the latest search was only `along` some paths."""

    def everything(self) -> list[str]:
        self.search()
        return self.found()

    def found(self) -> list[str]:
        return self._take(self._found)

    def along(self, paths: Collection[str]) -> list[str]:
        """These paths, and any change to the names or ignore files of the folders above them."""
        above = self.search_along(paths)
        return [*paths, *self._take(p for p in self._found if p.rpartition("/")[0] in above)]

    def before(self, moment: int, but: Collection[str]) -> list[str]:
        """The changes found, less those made since a `disk_time`. A future time proves nothing.

        Whatever its time, no change at or above a path in `but` is returned.
        """
        now, but = time.time_ns(), set(but).union(*map(ancestors, but))
        return self._take(
            path for path, at in self._found.items() if not moment <= at <= now and path not in but
        )

    def search_along(self, paths: Collection[str]) -> set[str]:
        """Find the changes that `along` returns. Returns the folders above the paths."""
        self.partial = True
        wanted: dict[KnownFolder, set[str]] = {}
        for path in paths:
            folder = self._top
            for name in path.split("/"):
                names = wanted.setdefault(folder, set())
                for each in (name, IGNORE_FILE):
                    is_file = each in folder.listing.entries or folder.ignored.get(each) is False
                    if is_file and each not in folder.children:
                        names.add(each)
                if name not in folder.children:
                    break
                folder = folder.children[name]
        for folder, names in wanted.items():
            self._examine(folder, self._swept.setdefault(folder, _Swept()), names)
        return {folder.path for folder in wanted}

    def search(self) -> None:
        """Find every change."""
        reach("sweep.began")
        self.partial = False
        self._swept = {each: self._describe(each) for each in self._top.descend()}
        jobs = [swept.job for swept in self._swept.values()]
        answers = self._pool.run(compare, os.fsencode(self._root), jobs, self._top.files)
        for (folder, swept), (own, stale) in zip(self._swept.items(), answers, strict=True):
            if own is None or own != swept.listed or stale or swept.unstamped:
                self._examine(folder, swept, {*map(os.fsdecode, stale), *swept.unstamped})

    def forget_changes(self) -> None:
        """For a scan that is about to visit everything itself."""
        self._found.clear()

    def close(self) -> None:
        self._pool.close()

    def _take(self, paths: Iterable[str]) -> list[str]:
        taken = list(paths)
        for path in taken:
            del self._found[path]
        return taken

    def _describe(self, folder: KnownFolder) -> _Swept:
        swept = self._swept.get(folder) or _Swept()
        if folder.node is None or swept.node is not folder.node:  # each write makes a new object
            listing, stamps = folder.listing, _stamps(folder, swept)
            names, packed = os.fsencode("\0".join(stamps)), array("q", stamps.values()).tobytes()
            swept.node, swept.job = folder.node, (os.fsencode(folder.path), names, packed)
            known = listing.entries.keys() | listing.uncovered.keys()
            swept.unstamped = tuple(known.difference(stamps, folder.children))
        return swept

    def _examine(self, folder: KnownFolder, swept: _Swept, names: set[str]) -> None:
        """Note which of these names have changed, and which names have come or gone."""
        # Scanning a folder's `.git` checks the folder itself: its mode, and if it is a checkout.
        itself = join(folder.path, ".git")
        listed, swept.listed = swept.listed, None
        try:
            with access.opened(self._root, folder.path) as descriptor:
                now, own = time.time_ns(), os.fstat(descriptor)
                if listed != stamp(own):
                    if folder.checkout or folder.mode != stat.S_IMODE(own.st_mode):
                        self._found.setdefault(itself, own.st_ctime_ns)
                    if not folder.linked_worktree:
                        names |= _changed_names(folder, descriptor)
                stamps = _stamps(folder, swept)
                for name in names:
                    status = access.status_of(descriptor, name)
                    if status is None:
                        removed = os.fstat(descriptor).st_ctime_ns  # it may be later than `own`
                        self._found.setdefault(join(folder.path, name), removed)
                    elif stamp(status) != stamps.get(name):
                        self._found[join(folder.path, name)] = status.st_ctime_ns
                        if name == IGNORE_FILE:
                            swept.rules = stamp(status) if access.settled(status, now) else 0
                    if name == IGNORE_FILE:
                        swept.node = None  # an ignored file's change gives the folder no new one
        except OSError as error:
            if error.errno not in access.GONE:  # or else its parent's names have changed
                self._found[folder.path or itself] = 0
            return
        # Disks with rounded times, such as FAT and sshfs, may not update a folder's at all.
        if access.settled(own, now) and own.st_ctime_ns % _HUNDREDTH:
            swept.listed = stamp(own)


def _stamps(folder: KnownFolder, swept: _Swept) -> dict[str, int]:
    if IGNORE_FILE in folder.ignored:
        return folder.stamps | {IGNORE_FILE: swept.rules}
    return folder.stamps


def _changed_names(folder: KnownFolder, descriptor: int) -> set[str]:
    """The names that are new, are gone, or have changed between file and folder."""
    with os.scandir(descriptor) as items:
        present = {item.name: item.is_dir(follow_symlinks=False) for item in items}
    listing = folder.listing
    known = dict.fromkeys((*listing.entries, *listing.uncovered), False) | folder.ignored
    known |= dict.fromkeys(folder.children, True)
    return set() if present == known else {name for name, _ in present.items() ^ known.items()}


def restat(root: Path, top: KnownFolder) -> Iterator[list[str]]:
    """Yield each folder's known files whose stat has changed. A scan may be running meanwhile."""
    for folder in top.descend():
        stale = []
        with suppress(OSError), access.opened(root, folder.path) as descriptor:
            for name, entry in folder.listing.entries.copy().items():
                status = access.status_of(descriptor, name) if entry.blob else None
                if status and stamp(status) != folder.stamps.get(name):
                    stale.append(join(folder.path, name))
        yield stale
