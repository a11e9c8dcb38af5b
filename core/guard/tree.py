"""Finding which guarded paths have changed, without reading them.

In a folder that the recorded side lists, that side says which names are guarded. The tree lists
the ignored folders itself. It has its own watcher, and without one it compares stats.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Collection, Iterable, Set
from itertools import islice
from typing import NamedTuple

from ..model.files import EntryKind
from ..model.guard_log import GuardedFile
from ..objects.snapshots import join
from ..workspace import access
from ..workspace.coverage import OTHER_VERSION_CONTROL, Coverage
from ..workspace.index import KnownFolder
from ..workspace.names import EXACT
from ..workspace.stat_pool import StatPool
from ..workspace.watcher import Watcher, most_watches
from .files import Found, stamp_of, status_at
from .index import IndexedFolder, sweep
from .kinds import Kinds, Member, members_of

MOST_FILES = 100_000
TOO_MANY = f"there are more than {MOST_FILES:,} files to guard"
NOT_GIT = "of version control folders, only git's are saved"
SPARE_FILES = 1000
"""Room past the limit for small folders, so that one huge folder does not leave them out."""
_SMALL_FOLDER, _MOST_UNWATCHABLE, _HUNDREDTH = 100, 200, 10_000_000


class _Visit(NamedTuple):
    folder: IndexedFolder
    known: KnownFolder | None
    deep: bool
    in_rebuildable: bool = False


class Tree:
    def __init__(self, coverage: Coverage, stored: Iterable[GuardedFile]) -> None:
        self._root, self._coverage, self._kinds = str(coverage.root), coverage, Kinds(coverage)
        self._top, self._pool, self._count = IndexedFolder(""), StatPool(), 0
        self._watcher: Watcher | None = None
        self._marks: dict[str, set[str]] = {}
        self._visited: Collection[str] = ()
        self._unwatchable: set[str] = set()
        """Files with other hard links, as a write through one of those raises no event here."""
        self._raced: list[str] = []
        """Names that went after the recorded side saw them. It would not notice their return."""
        self._visits: deque[_Visit] = deque()
        self._found: dict[str, Found] = {}
        self.skipped: dict[str, str] = {}
        """The folders whose files are not all guarded, and why."""
        self.deleted_skipped: dict[str, str] = {}
        self.deleted_rebuildable: list[str] = []
        """These two have the folders that the latest scan found gone."""
        for file in stored:
            if file.version.kind is EntryKind.FOLDER:
                self._top.make(file.path).mode = file.version.mode
            else:
                above, _, name = file.path.rpartition("/")
                self._top.make(above).stamps[name] = file.stamp
            self._count += 1

    def scan(
        self, top: KnownFolder, visited: Collection[str], full: bool, only: Collection[str] | None
    ) -> dict[str, Found]:
        """What has changed. `visited` has the folders that the recorded side has looked into.

        Without a watcher, only changes to the paths in `only` need be found.
        """
        deep, was_watching = full or not self._top.seen, self._watching
        self._found, self.deleted_rebuildable, self.deleted_skipped = {}, [], {}
        self._visited, folders = visited, list(visited)
        self.mark(self._raced.pop() for _ in range(len(self._raced)))
        if self._watcher and was_watching:
            events = self._watcher.drain()
            deep = deep or events is None
            self.mark(events or ())
            self.mark(filter(self._is_stale, islice(self._unwatchable, _MOST_UNWATCHABLE)))
        elif self._watcher and only is not None:
            self._mark_along(only)
        elif self._watcher and not deep:
            changed, relist = sweep(self._root, self._top, self._pool, self._count)
            self.mark(changed)
            folders += relist
        for folder in folders:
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
            self._mark_folder(folder)
            self._marks[folder].add(name)

    def restamp(self, path: str, stamp: int) -> None:
        """Making or removing a link changes a file's stat, which must not cause another read."""
        above, _, name = path.rpartition("/")
        if (folder := self._top.find(above)) and name in folder.stamps:
            folder.set_stamp(name, stamp)

    def unnoticed(self) -> list[str]:
        """The files that have changed with no event, as by `mmap`. A scan may be running."""
        folders = self._top.descend() if self._watching else ()
        return [path for folder in folders for path in folder.stale_paths(self._root)]

    def rebuildable(self) -> list[str]:
        return sorted(path for each in self._top.descend() for path in each.rebuildable_paths())

    def is_inside_rebuildable(self, path: str) -> bool:
        folder: IndexedFolder | None = self._top
        for name in path.split("/")[:-1]:
            if folder and name in folder.rebuildable:
                return True
            folder = folder and folder.children.get(name)
            if folder and folder.only_rebuildable:
                return True
        return False

    def close(self) -> None:
        self._pool.close()
        if self._watcher:
            self._watcher.give_up("closed")

    @property
    def files_to_stat(self) -> int:
        """What a whole scan costs."""
        return 0 if self._watching else self._count

    @property
    def _watching(self) -> bool:
        return self._watcher is not None and self._watcher.active

    def _is_stale(self, path: str) -> bool:
        above, _, name = path.rpartition("/")
        folder, status = self._top.find(above), status_at(f"{self._root}/{path}")
        return not (folder and status and folder.stamps.get(name) == access.stamp(status))

    def _mark_folder(self, path: str) -> None:
        self._marks.setdefault(path, set())
        while path:
            path, _, name = path.rpartition("/")
            if name in (names := self._marks.setdefault(path, set())):
                break
            names.add(name)

    def _mark_along(self, paths: Collection[str]) -> None:
        folding = self._coverage.folding
        for path in paths:
            folder = self._top
            for name in path.split("/"):
                if folding != EXACT and not (name in folder.stamps or name in folder.children):
                    name = folding.match(name, {*folder.stamps, *folder.children}) or name
                self.mark([join(folder.path, name)])
                if name not in folder.children:
                    break
                folder = folder.children[name]

    def _visit(
        self, folder: IndexedFolder, known: KnownFolder | None, deep: bool, in_rebuildable: bool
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
                before = folder.members or {}
                folder.members = members_of(self._root, known, not hidden)
                if before != folder.members:
                    check.update(name for name, _ in before.items() ^ folder.members.items())
            present, in_rebuildable = folder.members.keys(), hidden
            if any(each is not Member.RECORDED_FOLDER for each in folder.members.values()):
                deep = self._watch(folder) or deep
        else:
            folder.members, folder.only_rebuildable = None, False
            deep = self._watch(folder) or deep
            if deep or not self._watching:
                if (present := self._list(folder)) is None:
                    return
                check |= present ^ {*folder.stamps, *folder.children, *folder.rebuildable}
        if deep:
            check.update(present or (), folder.stamps, folder.children, folder.rebuildable)
        folder.seen = True
        for name in check:
            if present is not None and name not in present:
                self._drop(folder, name, gone=known is None)
            elif known and name in known.children:
                child = self._enter(folder, name)
                self._visits.append(_Visit(child, known.children[name], deep, in_rebuildable))
            else:
                self._look(folder, name, name in marks, deep)

    def _watch(self, folder: IndexedFolder) -> bool:
        """Whether the watch is new, so that earlier changes raised no event."""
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

    def _list(self, folder: IndexedFolder) -> set[str] | None:
        """A guarded folder's names. Past the limit, only those that were known."""
        self.skipped.pop(folder.path, None)
        folder.listed, known = None, len(folder.stamps) + len(folder.children)
        most = known + max(MOST_FILES - self._count, 0)
        most += _SMALL_FOLDER * (self._count < MOST_FILES + SPARE_FILES)
        try:
            now, own = time.time_ns(), os.lstat(where := f"{self._root}/{folder.path}")
            with os.scandir(where) as items:
                names = {item.name for item in islice(items, most + 1)}
        except OSError as error:
            if error.errno in access.GONE:
                return set()
            self.skipped[folder.path], folder.seen = access.unreadable(error), False
            return None
        if len(names) > most:
            self.skipped[folder.path] = TOO_MANY
            names = {*folder.stamps, *folder.children, *folder.rebuildable}
        # Disks with rounded times, such as FAT and sshfs, may not update a folder's at all.
        if access.settled(own, now) and own.st_ctime_ns % _HUNDREDTH:
            folder.listed = access.stamp(own)
        return names

    def _enter(self, folder: IndexedFolder, name: str) -> IndexedFolder:
        """The index of a folder that the recorded side lists."""
        if name in folder.stamps:
            self._drop(folder, name, gone=True)
        folder.rebuildable.discard(name)
        if (child := folder.child(name)).mode is not None:
            self._found[child.path], child.mode = self._leaving(child.path), None
            self.skipped.pop(child.path, None)
            self._count -= 1
        return child

    def _look(self, folder: IndexedFolder, name: str, written: bool, deep: bool) -> None:
        path, now = join(folder.path, name), time.time_ns()
        try:
            status = os.lstat(f"{self._root}/{path}")
        except OSError as error:
            if error.errno not in access.GONE:
                self.skipped[folder.path] = access.unreadable(error)
                return
            self._drop(folder, name, gone=True)
            self._raced += [path] * (folder.members is not None)
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if (name in folder.stamps and not is_file) or (
            not is_folder and (name in folder.children or name in folder.rebuildable)
        ):
            self._drop(folder, name, gone=True)
        known = folder.stamps.get(name)
        if is_folder and name in OTHER_VERSION_CONTROL:
            self.skipped[folder.child(name).path] = NOT_GIT
        elif self._kinds.is_never_guarded(path, is_folder):
            self._drop(folder, name, gone=False)
        elif is_folder:
            self._look_at_folder(folder, name, status, deep)
        elif is_file and known is None and self._is_full(folder):
            self.skipped[folder.path or "."] = TOO_MANY
        elif is_file:
            (self._unwatchable.add if status.st_nlink > 1 else self._unwatchable.discard)(path)
            if written or known != access.stamp(status):
                self._count += known is None
                folder.set_stamp(name, stamp := stamp_of(status, now))
                self._found[path] = Found(status, stamp)

    def _is_full(self, folder: IndexedFolder) -> bool:
        """The files beside recorded ones, such as a database, are the last to be left out."""
        return self._count >= MOST_FILES + SPARE_FILES * (2 if folder.members is None else 3)

    def _look_at_folder(
        self, folder: IndexedFolder, name: str, status: os.stat_result, deep: bool
    ) -> None:
        path = join(folder.path, name)
        if self._kinds.is_rebuildable(path, among_data=folder.members is None):
            self._drop(folder, name, gone=False)
            folder.rebuildable.add(name)
            return
        folder.rebuildable.discard(name)
        if (child := folder.child(name)).mode != stat.S_IMODE(status.st_mode):
            self._count += child.mode is None
            child.mode, self._found[path] = stat.S_IMODE(status.st_mode), Found(status)
        self._visits.append(_Visit(child, None, deep))

    def _drop(self, folder: IndexedFolder, name: str, gone: bool) -> None:
        """Stop guarding a name. Unless it is known to be `gone`, the disk says whether it is."""
        path = join(folder.path, name)
        paths, rebuildable = [], [path] * (name in folder.rebuildable)
        folder.rebuildable.discard(name)
        if folder.stamps.pop(name, None) is not None:
            paths, folder.job = [path], None
        if child := folder.children.pop(name, None):
            status = None if gone else status_at(f"{self._root}/{path}")
            gone = not (status and stat.S_ISDIR(status.st_mode))
            for each in child.descend():
                paths += [each.path] * (each.mode is not None)
                paths += [join(each.path, inner) for inner in each.stamps]
                rebuildable += each.rebuildable_paths()
                if (reason := self.skipped.pop(each.path, None)) and gone:
                    self.deleted_skipped[each.path] = reason
                if self._watcher:
                    self._watcher.forget(each.path)
        self._count -= len(paths)
        self._unwatchable.difference_update(paths)
        for dropped in paths:
            self._found[dropped] = Found(None) if gone else self._leaving(dropped)
        self.deleted_rebuildable += (p for p in rebuildable if gone or not self._leaving(p).leaving)

    def _leaving(self, path: str) -> Found:
        try:
            return Found(os.lstat(f"{self._root}/{path}"), leaving=True)
        except OSError as error:
            return Found(None, leaving=error.errno not in access.GONE)
