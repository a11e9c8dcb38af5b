"""Guarding one folder: finding changes, logging them, and keeping the copies current."""

import math
import os
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..model.authors import OUTSIDE
from ..model.guard_log import GuardedFile, Happened, Held, LogEntry
from ..model.guarded import Harm, Loss, Unprotected
from ..stages import reach
from ..workspace.coverage import is_under
from ..workspace.folder import Workspace
from ..workspace.sweep import disk_time
from . import outside
from .changes import AuthorOf, Changes
from .copier import Copier
from .files import Found, is_as_logged, stamp_of, status_at
from .losses import MOST_LINES
from .outside import Outside
from .protection import left_out
from .store import WritableStore
from .tree import Tree

NAMED_SECONDS = 100
_SECONDS_PER_COMMIT = 0.1
_USUAL_BYTES_PER_SECOND = 160 << 20
_BYTES_PER_SECOND = 400 << 20
"""No copy is faster, so a larger one is not begun."""


class Logged(NamedTuple):
    entries: list[LogEntry]
    unguarded: list[Loss]
    """The deleted folders of which there is no copy."""
    emptied: set[str]
    """The overwritten files that now hold much less."""


class Guard:
    """Not thread-safe, but `audit` may run at any time."""

    def __init__(self, workspace: Workspace, path: Path, budget: int) -> None:
        self.workspace, self.store = workspace, WritableStore(path)
        with ExitStack() as failure:
            failure.callback(self.store.close)
            stored = self.store.database.files()
            self._is_new = not stored and len(set(self.store.database.marks())) == 1
            failure.pop_all()
        coverage = workspace.coverage
        self._tree = Tree(coverage, (each for each in stored if not os.path.isabs(each.path)))
        self._outside = Outside({f.path: f.stamp for f in stored if os.path.isabs(f.path)})
        self.copier = Copier(
            workspace.root, self.store, coverage.size_limit, budget, self._tree.restamp
        )
        self._waiting = {f.path: f.version.size for f in stored if f.waiting or f.problem}
        """The files to copy, with their sizes. Those with a problem are tried once again."""
        self._queue: list[str] = []
        self._unlinked = set(self._waiting)
        self._found: dict[str, Found] = {}
        self._stale: list[str] = []
        self._other_losses: list[Loss] = []
        self._named_rebuildable: set[str] = set()
        """What running tools name inside rebuildable folders. A folder ends with a slash."""
        self._scanned = self._recorded = 0
        self._has_open_only = False

    @property
    def waiting(self) -> int:
        return len(self._waiting) + self._has_open_only

    @property
    def files_to_stat(self) -> int:
        return self._tree.files_to_stat

    @property
    def has_found(self) -> bool:
        return bool(self._found or self._other_losses)

    @property
    def outside_paths(self) -> int:
        return len(self._outside.stamps)

    def detect(self, full: bool = False, only: Collection[str] | None = None) -> None:
        """Find what has changed, after the workspace has. Once this returns, a tool may go on."""
        if not self._found:
            self._recorded = self._scanned
        if only is None or not self._scanned:
            self._scanned = disk_time()
        self._tree.mark(self._stale.pop() for _ in range(len(self._stale)))
        top, visited = self.workspace.take_visited()
        self._found |= self._tree.scan(top, visited, full, only) | self._outside.scan()
        whole = set(self._tree.deleted_rebuildable)
        gone = {p for p in self._named_rebuildable if not os.path.lexists(self.copier.place(p))}
        self._named_rebuildable -= gone
        parts = (path for path in gone if not is_under(path.rstrip("/"), whole))
        for path in (*(f"{each}/" for each in whole), *parts):
            loss = Loss(path=path, harm=Harm.DELETED, files=0, rebuildable=True)
            self._other_losses.append(loss)
        partly = dict.fromkeys(self._outside.deleted_incomplete(), outside.TOO_MANY)
        for path, reason in (partly | self._tree.deleted_skipped).items():
            self._other_losses.append(
                Loss(path=f"{path}/", harm=Harm.DELETED, files=0, lost=reason)
            )

    def unlogged(self) -> list[str]:
        return list(self._found)

    def record(self, author_of: AuthorOf, recorded: Collection[str] = ()) -> Logged:
        """Log what was detected.

        `recorded` has the recorded paths that changed. After an error, it can be called again.
        """
        recorded = set(recorded)

        def arrival(path: str, status: os.stat_result) -> Happened | None:
            if self._is_new:
                return None
            made = self._recorded and status.st_ctime_ns >= self._recorded and path not in recorded
            return Happened.CREATED if made else Happened.FOUND

        reach("guard.detected")
        changes = self._apply(Changes(self.copier, author_of, arrival), self._found, recorded)
        self._found, others, self._other_losses, self._is_new = {}, self._other_losses, [], False
        return Logged(changes.logged, others, changes.emptied)

    def note_quiet_look(self) -> None:
        self._is_new = False

    def add_outside(self, paths: Collection[str], excluded: Collection[str]) -> None:
        """Guard these real, absolute paths until `release_outside`. They still need a copy."""
        if found := self._outside.add(paths, [*excluded, str(self.workspace.root)]):
            self._apply(Changes(self.copier, lambda _: (OUTSIDE, False), lambda *_: None), found)

    def in_rebuildable(self, paths: Iterable[str]) -> list[str]:
        return list(islice(filter(self._tree.is_inside_rebuildable, paths), MOST_LINES))

    def watch_rebuildable(self, paths: Iterable[str]) -> None:
        """Their folders are never walked, so these are looked for by name."""
        for path in paths:
            if status := status_at(self.copier.place(path)):
                self._named_rebuildable.add(path + "/" * stat.S_ISDIR(status.st_mode))

    def forget_rebuildable(self) -> None:
        self._named_rebuildable = set()

    def release_outside(self) -> None:
        """The log keeps the versions that were destroyed."""
        with self.store.atomic():
            for path in self._outside.stamps:
                if file := self.store.current(path):
                    self.store.database.remove_file(path)
                    self.store.release(file.version.content)
                self._waiting.pop(path, None)
        self._outside = Outside({})

    def copy_waiting(self, seconds: float, strict: bool) -> None:
        """Copy for about this long, small files first. See `Copier.copy` for `strict`."""
        end = time.monotonic() + seconds
        self._copy(self._in_order(), strict, end, math.inf)
        if not self._waiting:
            self.save_open_files(max(end - time.monotonic(), 0.01))

    def prepare(
        self, named: Collection[str], in_place: Collection[str], all_files: bool, seconds: float
    ) -> None:
        """Before a tool that may write: copy for about `seconds`, and link for as long again.

        What is `named` is about to go, so that gets up to `NAMED_SECONDS`.
        """
        end, wanted = time.monotonic() + seconds, set(named)
        limit = end + seconds
        self._copy(self._smallest_first(in_place), False, end, end)
        for path in in_place:
            if (file := self.store.current(path)) and file.problem:
                self._prepare_to_rewrite(file, seconds, end + seconds / 2)
        whole = is_under(str(self.workspace.root), wanted)
        first = [p for p in self._waiting if whole or is_under(p, wanted)] if wanted else []
        exposed = dict.fromkeys((*first, *(self._unlinked if all_files else ())))
        to_copy = sum(map(self._size_order, filter(self._waiting.__contains__, exposed)))
        if to_copy > seconds * _USUAL_BYTES_PER_SECOND and self._can_link():
            # The copies would not finish, and links save more files from deletion in the time.
            start = time.monotonic()
            self._link(exposed, limit)
            end, exposed = min(end + time.monotonic() - start, limit), {}
        self._copy(self._smallest_first(first), False, end, end)
        if all_files:
            self._copy(self._in_order(), False, end, end)
        reach("guard.preparing")
        last_call = limit + NAMED_SECONDS
        if not self._can_link():
            self._copy(self._smallest_first(first), False, last_call, last_call)
        self._link([path for path in first if path in self._unlinked], last_call)
        self._link(exposed, limit)

    def save_open_files(self, seconds: float = math.inf) -> None:
        """Copy the destroyed files that only a descriptor still holds."""
        for content in self.store.open_only() if self._has_open_only else ():
            started = self.store.file_of(content.id).exists()
            if started or content.size < self.store.free_space():
                self.store.save_open_file(content, seconds)
                if seconds < math.inf:
                    return
        self._has_open_only = False

    def save_before_closing(self) -> None:
        """Like `save_open_files`, and also those that were deleted after the latest look."""
        self.save_open_files()
        for content in self.store.open_and_deleted():
            if content.size < self.store.free_space():
                self.store.save_open_file(content, math.inf)

    def set_authors(self, authors: dict[int, tuple[str, bool]]) -> None:
        with self.store.atomic():
            for number, author in authors.items():
                self.store.database.set_author(number, *author)

    def left_out(self) -> list[Unprotected]:
        return left_out(self.workspace.root, self.workspace.index, self._tree)

    def audit(self) -> None:
        """Look for writes that raise no event, and have the next look read those files."""
        self._stale += self._tree.unnoticed()

    def close(self) -> None:
        self._tree.close()
        self.store.close()

    def _apply(
        self, changes: Changes, found: dict[str, Found], recorded: Collection[str] = ()
    ) -> Changes:
        self.copier.measure_again()
        with self.store.atomic():
            changes.apply(found, recorded)
        if changes.waiting:
            self._waiting |= changes.waiting
            self._unlinked.update(changes.waiting)
            self._queue = []
        self._has_open_only = bool(self.store.open_only())
        return changes

    def _can_link(self) -> bool:
        return os.stat(self.store.path).st_dev == os.stat(self.workspace.root).st_dev

    def _link(self, paths: Iterable[str], end: float) -> None:
        with self.store.atomic():
            for path in filter(self._waiting.__contains__, paths):
                if time.monotonic() > end:
                    break
                if file := self.store.current(path):
                    self.copier.link(file)
                self._unlinked.discard(path)

    def _prepare_to_rewrite(self, file: GuardedFile, seconds: float, end: float) -> None:
        """A link does not survive a write in place, and makes a compressor refuse the file."""
        content = self.store.content_of(file.version)
        exposed = content is None or content.held.is_shared
        if exposed and file.version.size < seconds * _BYTES_PER_SECOND:
            self.copier.copy(file, True, end, any_size=True)
        file = self.store.current(file.path) or file
        content = self.store.content_of(file.version)
        if content and content.held is Held.LINK and not file.version.database:
            self.store.open_in_place_of_link(content)

    def _smallest_first(self, paths: Iterable[str]) -> list[str]:
        """Those of the paths that are waiting."""
        return sorted(filter(self._waiting.__contains__, paths), key=self._size_order)

    def _size_order(self, path: str) -> int:
        """A file that is too large to copy takes no time."""
        return size if (size := self._waiting[path]) <= self.copier.size_limit else -1

    def _in_order(self) -> Iterable[str]:
        self._queue = self._queue or sorted(self._waiting, key=self._size_order, reverse=True)
        while self._queue:
            yield self._queue.pop()

    def _copy(self, paths: Iterable[str], strict: bool, end: float, give_up: float) -> None:
        """Start no copy after `end`, and finish none after `give_up`."""
        remaining, more = iter(paths), True
        while more:
            more, tried, commit_at = False, [], time.monotonic() + _SECONDS_PER_COMMIT
            with self.store.atomic():
                for path in remaining:
                    file = self.store.current(path) if path in self._waiting else None
                    wanted = file is not None and bool(file.waiting or file.problem)
                    copied = file is None or not wanted or self.copier.copy(file, strict, give_up)
                    if copied or time.monotonic() <= give_up:
                        tried.append((path, file if copied else None))
                    if (now := time.monotonic()) > min(end, commit_at):
                        more = now <= end
                        break
            for path, file in tried:
                self._waiting.pop(path, None)
                self._unlinked.discard(path)
                if file is None:
                    self._stale += [path] * (not os.path.isabs(path))
                elif file.version.content is not None:
                    self._restamp(file)

    def _restamp(self, file: GuardedFile) -> None:
        """The file's link may have gone, which changes its stat."""
        now = time.time_ns()
        try:
            status = os.lstat(self.copier.place(file.path))
        except OSError:
            return  # the next scan finds that
        if is_as_logged(file, status):
            self._tree.restamp(file.path, stamp_of(status, now))
