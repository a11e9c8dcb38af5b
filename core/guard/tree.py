"""Finding which guarded paths have changed, without reading them.

In a folder that the recorded side lists, that side says which names are guarded. The tree lists
the ignored folders itself. It has its own watcher, and without one it compares stats.
"""

import os
import stat
import time
from array import array
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.files import EntryKind
from ..model.guard_log import GuardedFile
from ..objects.snapshots import join
from ..workspace import access
from ..workspace.coverage import Coverage
from ..workspace.index import KnownFolder
from ..workspace.names import EXACT
from ..workspace.stat_helper import Job, compare
from ..workspace.stat_pool import StatPool
from ..workspace.watcher import Watcher, most_watches
from .files import stamp_of
from .kinds import Kinds, Member, members_of

MOST_FILES = 200_000
TOO_MANY = f"there are more than {MOST_FILES:,} files to guard"
SPARE_FILES = 1000
"""Room past the limit for small folders, so that one huge folder does not leave them out."""
_SMALL_FOLDER, _HUNDREDTH = 100, 10_000_000


class Found(NamedTuple):
    """A path that may have changed."""

    status: os.stat_result | None
    """None if it is gone."""
    stamp: int = 0
    leaving: bool = False
    """It is no longer guarded."""


@dataclass(slots=True, eq=False)
class _Folder:
    path: str
    stamps: dict[str, int] = field(default_factory=dict)
    """Each guarded name that is not a folder. A stamp of 0 matches nothing."""
    children: dict[str, "_Folder"] = field(default_factory=dict)
    mode: int | None = None
    """Set if the folder itself is guarded."""
    members: dict[str, Member] | None = None
    """Set if the recorded side lists the folder."""
    rebuildable: set[str] = field(default_factory=set)
    only_rebuildable: bool = False
    seen: bool = False
    listed: int | None = None
    """Its stamp when it was last listed, if a new name would change that."""
    job: Job | None = None

    def descend(self) -> Iterator["_Folder"]:
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += list(folder.children.values())


class _Visit(NamedTuple):
    folder: _Folder
    known: KnownFolder | None
    deep: bool
    in_rebuildable: bool = False


class Tree:
    def __init__(self, coverage: Coverage, stored: Iterable[GuardedFile]) -> None:
        self._root, self._coverage, self._kinds = str(coverage.root), coverage, Kinds(coverage)
        self._top, self._pool, self._count = _Folder(""), StatPool(), 0
        self._watcher: Watcher | None = None
        self._marks: dict[str, set[str]] = {}
        self._visited: set[str] = set()
        self._unwatchable: set[str] = set()
        """Files with other hard links, as a write through one of those raises no event here."""
        self._visits: deque[_Visit] = deque()
        self._found: dict[str, Found] = {}
        self.deleted_rebuildable: list[str] = []
        """The rebuildable folders that the latest scan found gone."""
        self.deleted_skipped: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        """The folders whose files are not all guarded, and why."""
        for file in stored:
            if file.version.kind is EntryKind.FOLDER:
                self._folder(file.path).mode = file.version.mode
            else:
                above, _, name = file.path.rpartition("/")
                self._folder(above).stamps[name] = file.stamp
            self._count += 1

    def scan(
        self,
        top: KnownFolder,
        visited: Collection[str],
        full: bool,
        only: Collection[str] | None,
    ) -> dict[str, Found]:
        """What has changed. `visited` has the folders that the recorded side has looked into.

        Without a watcher, only changes to the paths in `only` need be found.
        """
        deep, watcher = full or not self._top.seen, self._watcher
        self._found, self.deleted_rebuildable, self.deleted_skipped = {}, [], {}
        was_watching = self._watching
        if watcher and was_watching:
            events = watcher.drain()
            deep = deep or events is None
            self.mark(self._unwatchable.union(events or ()))
        elif watcher and only is not None:
            self._mark_along(only)
        elif watcher and not deep:
            self._sweep()
        self._visited = set(visited)
        for folder in visited:
            self._mark_folder(folder)
        if deep or self._marks:
            self._visits = deque([_Visit(self._top, top, deep)])
            while self._visits:  # breadth first, so that the limit leaves out the deepest
                self._visit(*self._visits.popleft())
        self._marks = {}
        if was_watching and not self._watching:
            self._top.seen = False  # the watcher gave up, and its last events went with it
        return self._found

    def mark(self, paths: Iterable[str]) -> None:
        """Have the next scan report these paths, whatever their stat says."""
        for path in paths:
            folder, _, name = path.rpartition("/")
            self._marks.setdefault(folder, set()).add(name)
            self._mark_folder(folder)

    def restamp(self, path: str, stamp: int) -> None:
        """Making or removing a link changes a file's stat, which must not cause another read."""
        above, _, name = path.rpartition("/")
        if (folder := self._find(above)) and name in folder.stamps:
            folder.stamps[name], folder.job = stamp, None

    def stale(self) -> list[str]:
        """The files whose stat has changed. It may run during a scan."""
        found = []
        for folder in self._top.descend():
            for name, known in folder.stamps.copy().items():
                status = self._status(path := join(folder.path, name))
                if status and access.stamp(status) != known:
                    found.append(path)
        return found

    def rebuildable(self) -> list[str]:
        return sorted(path for each in self._top.descend() for path in _rebuildable_in(each))

    def close(self) -> None:
        self._pool.close()
        if self._watcher:
            self._watcher.give_up("closed")

    def _mark_folder(self, path: str) -> None:
        self._marks.setdefault(path, set())
        while path:
            path, _, name = path.rpartition("/")
            if name in (names := self._marks.setdefault(path, set())):
                break
            names.add(name)

    def _mark_along(self, paths: Collection[str]) -> None:
        for path in paths:
            folder = self._top
            for name in path.split("/"):
                name = (
                    self._coverage.folding.match(name, {*folder.stamps, *folder.children}) or name
                )
                self.mark([join(folder.path, name)])
                if name not in folder.children:
                    break
                folder = folder.children[name]

    def _sweep(self) -> None:
        folders = [each for each in self._top.descend() if each.stamps or each.members is None]
        for folder in folders:
            if folder.job is None:
                names, stamps = "\0".join(folder.stamps), array("q", folder.stamps.values())
                folder.job = os.fsencode(folder.path), os.fsencode(names), stamps.tobytes()
        jobs = [folder.job for folder in folders if folder.job]
        answers = self._pool.run(compare, os.fsencode(self._root), jobs, self._count)
        for folder, (own, stale) in zip(folders, answers, strict=True):
            if own is None:  # a name has gone, and the helper has not said which
                stale = []
                self._marks.setdefault(folder.path, set()).update(self._changed_in(folder))
            self.mark(join(folder.path, os.fsdecode(name)) for name in stale)
            if own is None or (folder.members is None and own != folder.listed):
                self._mark_folder(folder.path)

    def _changed_in(self, folder: _Folder) -> Iterator[str]:
        for name, known in folder.stamps.items():
            status = self._status(join(folder.path, name))
            if status is None or access.stamp(status) != known:
                yield name

    def _visit(
        self, folder: _Folder, known: KnownFolder | None, deep: bool, in_rebuildable: bool
    ) -> None:
        marks = self._marks.get(folder.path, set())
        deep = deep or not folder.seen or (known is None) != (folder.members is None)
        check = set(marks)
        present: Set[str] | None = None
        if known:
            hidden = in_rebuildable or self._kinds.holds_only_rebuildable(known)
            outermost = hidden and not in_rebuildable
            deep, folder.only_rebuildable = deep or outermost != folder.only_rebuildable, outermost
            if deep or folder.members is None or folder.path in self._visited:
                members = members_of(known, with_ignored=not hidden)
                if members != folder.members:
                    check.update(
                        name for name, _ in members.items() ^ (folder.members or {}).items()
                    )
                folder.members = members
            present, in_rebuildable = folder.members.keys(), hidden
            if any(each is not Member.RECORDED_FOLDER for each in folder.members.values()):
                deep = self._watch(folder) or deep
        else:
            folder.members, folder.only_rebuildable = None, False
            if self._watch(folder) or deep or not self._watching:
                deep = deep or self._watching  # what happened before a new watch raised no event
                if (listing := self._list(folder)) is None:
                    return
                present = listing.keys()
                check |= listing.keys() ^ {*folder.stamps, *folder.children, *folder.rebuildable}
        if deep:
            check.update(present or (), folder.stamps, folder.children, folder.rebuildable)
        folder.seen = True
        for name in check:
            if present is not None and name not in present:
                self._drop(folder, name, gone=known is None)
            elif known and name in known.children:
                self._enter(
                    folder, name, _Visit(folder, known.children[name], deep, in_rebuildable)
                )
            else:
                self._look(folder, name, name in marks, deep)

    @property
    def _watching(self) -> bool:
        return self._watcher is not None and self._watcher.active

    def _watch(self, folder: _Folder) -> bool:
        """Whether the watch is new, as it is for a folder that was deleted and made again."""
        if self._watcher is None:
            wanted = self._coverage.settings.watcher == "auto" and self._coverage.folding == EXACT
            # The limit is shared with the recorded side and with the user's other programs.
            self._watcher = Watcher(wanted, most=most_watches() // 4)
        if self._watcher.active:
            try:
                with access.entered(None, f"{self._root}/{folder.path}") as descriptor:
                    return self._watcher.watch(folder.path, descriptor, os.fstat(descriptor))
            except OSError:
                return True  # listing it will fail too, and say why
        return False

    def _list(self, folder: _Folder) -> dict[str, None] | None:
        """A guarded folder's names, less the new ones that are past the limit."""
        self.skipped.pop(folder.path, None)
        folder.listed = None
        names: dict[str, None] = {}
        try:
            now, own = time.time_ns(), os.lstat(where := f"{self._root}/{folder.path}")
            with os.scandir(where) as items:
                most = max(MOST_FILES - self._count, 0) + len(folder.stamps) + len(folder.children)
                most += _SMALL_FOLDER * (self._count < MOST_FILES + SPARE_FILES)
                for item in items:
                    names[item.name] = None
                    if len(names) > most:
                        self.skipped[folder.path] = TOO_MANY
                        names = dict.fromkeys((*folder.stamps, *folder.children))
                        break
        except OSError as error:
            if error.errno in access.GONE:
                return {}
            self.skipped[folder.path], folder.seen = access.unreadable(error), False
            return None
        # Disks with rounded times, such as FAT and sshfs, may not update a folder's at all.
        if access.settled(own, now) and own.st_ctime_ns % _HUNDREDTH:
            folder.listed = access.stamp(own)
        return names

    def _enter(self, folder: _Folder, name: str, visit: _Visit) -> None:
        """Visit a folder that the recorded side lists."""
        path = join(folder.path, name)
        if name in folder.stamps:
            self._drop(folder, name, gone=True)
        folder.rebuildable.discard(name)
        child = folder.children.get(name) or folder.children.setdefault(name, _Folder(path))
        if child.mode is not None:
            self._found[path], child.mode = Found(self._status(path), leaving=True), None
            self._count -= 1
        self._visits.append(visit._replace(folder=child))

    def _look(self, folder: _Folder, name: str, written: bool, deep: bool) -> None:
        path, now = join(folder.path, name), time.time_ns()
        try:
            status = os.lstat(f"{self._root}/{path}")
        except OSError as error:
            if error.errno in access.GONE:
                self._drop(folder, name, gone=True)
            else:
                self.skipped[folder.path] = access.unreadable(error)
            return
        is_folder = stat.S_ISDIR(mode := status.st_mode)
        if name in (folder.stamps if is_folder else folder.children) or not (
            is_folder or stat.S_ISREG(mode) or stat.S_ISLNK(mode)
        ):
            self._drop(folder, name, gone=True)
        if self._kinds.is_never_guarded(path, is_folder):
            self._drop(folder, name, gone=False)
        elif is_folder:
            self._look_at_folder(folder, name, status, deep)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            known = folder.stamps.get(name)
            if status.st_nlink > 1:
                written = written and path not in self._unwatchable
                self._unwatchable.add(path)
            if written or known != access.stamp(status):
                self._count += known is None
                folder.stamps[name], folder.job = stamp_of(status, now), None
                self._found[path] = Found(status, folder.stamps[name])

    def _look_at_folder(
        self, folder: _Folder, name: str, status: os.stat_result, deep: bool
    ) -> None:
        path = join(folder.path, name)
        if self._kinds.is_rebuildable(path):
            self._drop(folder, name, gone=False)
            folder.rebuildable.add(name)
            return
        folder.rebuildable.discard(name)
        child = folder.children.get(name) or folder.children.setdefault(name, _Folder(path))
        if child.mode != stat.S_IMODE(status.st_mode):
            self._count += child.mode is None
            child.mode, self._found[path] = stat.S_IMODE(status.st_mode), Found(status)
        self._visits.append(_Visit(child, None, deep))

    def _drop(self, folder: _Folder, name: str, gone: bool) -> None:
        """Stop guarding a name. Unless it is known to be `gone`, the disk says whether it is."""
        path = join(folder.path, name)
        paths, rebuildable = [], [path] * (name in folder.rebuildable)
        folder.rebuildable.discard(name)
        if folder.stamps.pop(name, None) is not None:
            paths, folder.job = [path], None
        if child := folder.children.pop(name, None):
            status = None if gone else self._status(path)
            gone = not (status and stat.S_ISDIR(status.st_mode))
            for each in child.descend():
                paths += [each.path] * (each.mode is not None)
                paths += [join(each.path, inner) for inner in each.stamps]
                rebuildable += _rebuildable_in(each)
                if (reason := self.skipped.pop(each.path, None)) and gone:
                    self.deleted_skipped[each.path] = reason
                if self._watcher:
                    self._watcher.forget(each.path)
        self._count -= len(paths)
        self._unwatchable.difference_update(paths)
        for dropped in paths:
            self._found[dropped] = Found(None if gone else self._status(dropped), leaving=True)
        self.deleted_rebuildable += [each for each in rebuildable if gone or not self._status(each)]

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self._root}/{path}")
        except OSError:
            return None

    def _find(self, path: str) -> _Folder | None:
        folder: _Folder | None = self._top
        for name in filter(None, path.split("/")):
            folder = folder and folder.children.get(name)
        return folder

    def _folder(self, path: str) -> _Folder:
        folder = self._top
        for name in filter(None, path.split("/")):
            if name not in folder.children:
                folder.children[name] = _Folder(join(folder.path, name))
            folder = folder.children[name]
        return folder


def _rebuildable_in(folder: _Folder) -> list[str]:
    own = [folder.path] * folder.only_rebuildable
    return own + [join(folder.path, name) for name in folder.rebuildable]
