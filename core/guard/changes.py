"""Working out what happened to the paths that a scan found, and writing that in the log."""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..model.files import EntryKind
from ..model.guard_log import Content, GuardedFile, Happened, Held, LogEntry, Version
from ..workspace import access
from .copier import Copier
from .databases import has_log, is_sqlite, main_of, pages_in_use, read_database
from .files import (
    CHUNK,
    DIGEST_SIZE,
    Found,
    chunks_in,
    chunks_of,
    digest_of,
    inode_of,
    is_untouched,
    opened_if_local,
    sample_of,
    split_digests,
    status_at,
    version_of,
)
from .repositories import is_made_once
from .store import WRITTEN_IN_PLACE

AuthorOf = Callable[[str], tuple[str, bool]]


@dataclass
class Changes:
    """One look's changes. Apply them in an `atomic` block."""

    copier: Copier
    author_of: AuthorOf
    arrival: Callable[[str, os.stat_result], Happened | None]
    """How a new path came to be guarded. None if that is not to be logged."""
    logged: list[LogEntry] = field(default_factory=list)
    waiting: dict[str, int] = field(default_factory=dict)
    """The files that now need a copy, and their sizes."""
    emptied: set[str] = field(default_factory=set)
    """The overwritten files that now hold much less."""

    def __post_init__(self) -> None:
        self._store, self._database = self.copier.store, self.copier.store.database

    def apply(self, found: dict[str, Found], recorded: Collection[str]) -> None:
        """`recorded` has the recorded paths that have changed, to which a file may have moved."""
        found = self._without_side_files(found)
        known = {path: self._database.file(path) for path in found}
        moved = self._log_moves(found, known, recorded)
        for path, now in sorted(found.items()):
            old, status = known[path], now.status
            if old and status is None and now.leaving:
                self._log(path, Happened.LEFT, old.version)
                self._database.remove_file(path)
            elif old and (status is None or path in moved or not _same_kind(old, status)):
                replaced = status is not None and EntryKind.FOLDER not in (
                    old.version.kind,
                    version_of(status).kind,
                )
                happened = Happened.OVERWRITTEN if replaced else Happened.DELETED
                self._log(path, happened, self._last_version(old))
                self._database.remove_file(path)
                if replaced and status and not now.leaving:
                    self._add(path, status, now.stamp, moved.get(path))
                    continue
                old = None
            if status and old:
                self._update(old, status, now)
            elif status and not now.leaving:
                if happened_now := self.arrival(path, status):
                    self._log(path, Happened.CREATED if path in moved else happened_now, None)
                self._add(path, status, now.stamp, moved.get(path))

    def _without_side_files(self, found: dict[str, Found]) -> dict[str, Found]:
        """A change to a SQLite database's side file counts as one to the database."""
        sides = {path: main for path in found if (main := main_of(path))}
        found = dict(found) if sides else found
        for path, main in sides.items():
            file, status = self._database.file(main), None
            is_database = file is not None and file.version.database
            with suppress(OSError), opened_if_local(self.copier.place(main)) as descriptor:
                status, is_database = os.fstat(descriptor), is_sqlite(descriptor)
            if is_database and (file or main in found):
                del found[path]
                if stray := self._database.file(path):  # from before the database had a header
                    self._database.remove_file(path)
                    self._store.release(stray.version.content)
                if file and status and not path.endswith("-shm"):
                    found.setdefault(main, Found(status))
        return found

    def _log_moves(
        self,
        found: dict[str, Found],
        known: dict[str, GuardedFile | None],
        recorded: Collection[str],
    ) -> dict[str, GuardedFile]:
        """Log the files that are now at another path. Returns them by that path."""
        departed = {
            old.inode: old
            for path, old in known.items()
            if old and old.version.kind is not EntryKind.FOLDER
            if (status := found[path].status) is None or inode_of(status) != old.inode
        }
        moved: dict[str, GuardedFile] = {}
        for path in [*found, *recorded] if departed else ():
            status = found[path].status if path in found else status_at(self.copier.place(path))
            old = departed.get(inode_of(status)) if status else None
            there = known.get(path)
            if (
                old
                and status
                and is_untouched(old, status)
                and not (there and there.inode == old.inode)
                # Outside the project it is guarded only for now, so that counts as a deletion.
                and (os.path.isabs(old.path) or not os.path.isabs(path))
            ):
                del departed[old.inode]
                self._log(old.path, Happened.MOVED, old.version, path)
                self._database.remove_file(old.path)
                known[old.path], moved[path] = None, old
        return moved

    def _add(
        self, path: str, status: os.stat_result, stamp: int, moved: GuardedFile | None = None
    ) -> None:
        version = version_of(status)
        file = GuardedFile(path, version, inode_of(status), stamp, version.lost is not None)
        if moved:
            file = replace(moved, path=path, version=replace(moved.version, mode=version.mode))
        self._put(replace(file, stamp=stamp))

    def _update(self, old: GuardedFile, status: os.stat_result, now: Found) -> None:
        new = replace(old, inode=inode_of(status), stamp=now.stamp)
        fresh, content = version_of(status), self._store.content_of(old.version)
        happened, before = None, old.version
        if fresh.kind is not EntryKind.FOLDER:
            try:
                happened, kept = self._compare(old, content, status)
            except OSError as error:
                if error.errno in access.GONE:
                    return  # the next scan finds that
                happened, kept = None if is_untouched(old, status) else Happened.OVERWRITTEN, None
            if happened is None:
                fresh = replace(old.version, mode=fresh.mode, mtime_ns=fresh.mtime_ns)
                if fresh.mtime_ns != before.mtime_ns and is_made_once(old.path):
                    happened = Happened.OVERWRITTEN
                if content is None and old.problem:  # it may have become readable
                    new = replace(new, waiting=True, problem=None)
            elif kept:
                fresh = replace(fresh, content=kept.id, size=kept.size, lost=None)
                fresh = replace(fresh, database=before.database)
            else:
                new = replace(new, waiting=True, problem=None)
            if happened is Happened.OVERWRITTEN and fresh.size <= before.size // 2:
                self.emptied.add(old.path)
            if happened is Happened.OVERWRITTEN and content and content.held.is_shared:
                before = self._last_version(old, in_place=old.inode == new.inode)
        if happened or fresh.mode != before.mode:
            self._log(old.path, happened or Happened.MODE_CHANGED, before)
        if now.leaving:
            if happened is not Happened.OVERWRITTEN:
                self._log(old.path, Happened.LEFT, fresh)
            self._database.remove_file(old.path)
            self._store.release(fresh.content)
        elif (new := replace(new, version=fresh)) != old or new.waiting:
            self._put(new)

    def _compare(
        self, old: GuardedFile, content: Content | None, status: os.stat_result
    ) -> tuple[Happened | None, Content | None]:
        """What happened to a file's bytes, and the new ones if they are now stored."""
        place, grew = self.copier.place(old.path), status.st_size > old.version.size
        same_file = old.inode == inode_of(status)
        if content is None:
            if is_untouched(old, status):
                return None, None
            return Happened.APPENDED if grew and same_file else Happened.OVERWRITTEN, None
        if stat.S_ISLNK(status.st_mode):
            same = digest_of(os.readlink(os.fsencode(place))) == content.digests
            return None if same else Happened.OVERWRITTEN, None
        with opened_if_local(place) as descriptor:
            if content.held is Held.CHUNKS and old.version.database and is_sqlite(descriptor):
                return self._compare_database(old, content, descriptor)
            if content.held is Held.CHUNKS:
                return self._compare_chunks(old, content, descriptor, status.st_size)
            if old.version.database and same_file:
                self.copier.hold_log(old, content)
            if is_untouched(old, status):
                return None, None
            if not grew or sample_of(descriptor, content.size) != content.digests:
                return Happened.OVERWRITTEN, None
            if not (same_file and content.held.is_shared):
                return Happened.APPENDED, None
            sample = sample_of(descriptor, status.st_size)
            content = replace(content, size=status.st_size, digests=sample)
            self._database.update_content(content)
            return Happened.APPENDED, content

    def _compare_chunks(
        self, old: GuardedFile, content: Content, descriptor: int, size: int
    ) -> tuple[Happened | None, Content | None]:
        stored, more = split_digests(content.digests), size - content.size
        present = map(digest_of, chunks_of(descriptor, content.size))
        if more < 0 or not all(digest == next(present, None) for digest in stored):
            return Happened.OVERWRITTEN, None
        if not more:
            return None, None
        if self.copier.obstacle(size, False, more) or (not stored and is_sqlite(descriptor)):
            return Happened.APPENDED, None
        with suppress(_ShrankError), self._store.atomic():
            extended = self._store.extend(content, descriptor, size)
            last = os.pread(descriptor, content.size % CHUNK, content.size // CHUNK * CHUNK)
            if extended.size < size or (last and digest_of(last) != stored[-1]):
                raise _ShrankError
            return Happened.APPENDED, extended
        return Happened.OVERWRITTEN, None

    def _compare_database(
        self, old: GuardedFile, content: Content, descriptor: int
    ) -> tuple[Happened | None, Content | None]:
        size, place = os.fstat(descriptor).st_size, self.copier.place(old.path)
        if self.copier.obstacle(size, True, max(size - content.size, 0)):
            same = is_untouched(old, os.fstat(descriptor)) and not has_log(place)
            return None if same else Happened.OVERWRITTEN, None
        image = read_database(place, descriptor, self._store.path / "held")
        if image is None:
            return Happened.OVERWRITTEN, None
        if b"".join(map(digest_of, chunks_in(image))) == content.digests:
            return None, None
        earlier = self._database.chunk(content.digests[:DIGEST_SIZE]) or b""
        if pages_in_use(image) < pages_in_use(earlier) - 1:
            self.emptied.add(old.path)
        return Happened.OVERWRITTEN, self._store.add_chunks(chunks_in(image))

    def _last_version(self, old: GuardedFile, in_place: bool = False) -> Version:
        """What can be had back of a file that is no longer at its path as it was."""
        content, version = self._store.content_of(old.version), old.version
        if content is None or not content.held.is_shared:
            return version
        if not in_place and self._has_survived(old, content):
            return version
        self._store.remove(content, WRITTEN_IN_PLACE)
        return replace(version, content=None, lost=WRITTEN_IN_PLACE)

    def _has_survived(self, old: GuardedFile, content: Content) -> bool:
        try:
            with self._store.opened(content) as descriptor:
                status = os.fstat(descriptor)
                if old.version.database and is_sqlite(descriptor):
                    self._store.logs.drop_if_stale(copy := self._store.file_of(content.id), status)
                    self._store.logs.save(copy)
                    return True  # as it was when it went, since its writer may never pause
                may_be_whole = status.st_size > content.size or is_untouched(old, status)
                return may_be_whole and self._store.is_intact(content)
        except OSError as error:
            return error.errno not in access.GONE  # never give up a copy over a passing error

    def _put(self, file: GuardedFile) -> None:
        self._database.put_file(file)
        if file.waiting:
            self.waiting[file.path] = file.version.size

    def _log(
        self, path: str, happened: Happened, before: Version | None, moved_to: str | None = None
    ) -> None:
        self.logged.append(self._store.log(path, happened, before, self.author_of(path), moved_to))


class _ShrankError(Exception):
    """A file was cut short or rewritten while what it had gained was being read."""


def _same_kind(old: GuardedFile, status: os.stat_result) -> bool:
    return old.version.kind is version_of(status).kind
