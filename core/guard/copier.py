"""Copying the files that are waiting, or holding them where they are too large to copy."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ..model.authors import OUTSIDE
from ..model.config import MEGABYTE
from ..model.files import EntryKind
from ..model.guard_log import Content, GuardedFile, Happened, Held
from ..workspace import access
from .databases import is_sqlite, read_database
from .files import (
    chunks_in,
    chunks_of,
    inode_of,
    is_as_logged,
    is_untouched,
    opened_if_local,
    stamp_of,
    version_of,
)
from .store import GuardStore, WritableStore

OVER_BUDGET = "there is no room in storage.guarded_mb"
DISK_FULL = "there is no room on the disk"
BEING_WRITTEN = "a database that was being written each time it was read"
LARGEST_DATABASE = 256 * MEGABYTE
"""A database is only ever changed in place, so it is copied even above the size limit."""
LARGEST_UNLINKED = 256 * MEGABYTE
"""A large file that can be neither linked nor held open is copied after all, up to this size."""
CURRENT_SHARE = 0.75
"""The part of the budget that current copies may take. The rest is for earlier versions."""
LEAST_CURRENT_SHARE = 0.2
WITHHELD = "withheld"
"""A file in the store, with how much of the copies' share has gone to what steps destroyed."""


def withheld_from_copies(store: Path) -> int:
    with suppress(FileNotFoundError, ValueError):
        return int((store / WITHHELD).read_bytes())
    return 0


def room_for_copies(store: GuardStore, budget: int) -> int:
    share = budget * CURRENT_SHARE - withheld_from_copies(store.path)
    return int(max(share, budget * LEAST_CURRENT_SHARE)) - store.database.copied_bytes()


class _AbandonedError(Exception):
    """The file changed, or time ran out, during its copy."""


@dataclass
class Copier:
    root: Path
    store: WritableStore
    size_limit: int
    budget: int
    restamp: Callable[[str, int], None]
    _room: int = 0
    """At least this much of the budget is free. Measuring it is slow."""
    _measured: bool = False

    def place(self, path: str) -> str:
        return os.path.join(self.root, path)

    def measure_again(self) -> None:
        self._measured = False

    def forget_room(self) -> None:
        self._room, self._measured = 0, False

    def obstacle(self, size: int, database: bool, more: int, any_size: bool = False) -> str | None:
        """Why a file cannot be copied, if that takes `more` bytes. Otherwise it reserves them."""
        limit = max(self.size_limit, LARGEST_DATABASE if database else 0)
        if size > limit and not any_size:
            return f"{access.TOO_LARGE} {limit / MEGABYTE:.3g} MB"
        if more > self._room and not self._measured:
            self._room = room_for_copies(self.store, self.budget)
            self._measured = True
        if more > self._room:
            return OVER_BUDGET
        if 2 * more > self.store.free_space():  # the bytes pass through SQLite's log
            return DISK_FULL
        self._room -= more
        return None

    def copy(self, file: GuardedFile, strict: bool, end: float, any_size: bool = False) -> bool:
        """Protect a file as well as it can be. False if it changed, or `end` came first.

        With `strict`, a tool may be running, so only the version that was last seen will do.
        """
        try:
            with self.store.atomic():
                if file.version.kind is EntryKind.SYMLINK:
                    self._copy_symlink(file)
                else:
                    with opened_if_local(self.place(file.path)) as descriptor:
                        self._copy_file(file, descriptor, strict, end, any_size)
        except _AbandonedError:
            return False
        except OSError as error:
            if error.errno in access.GONE:
                return False
            self._save(file, None, access.unreadable(error))
        return True

    def link(self, file: GuardedFile) -> None:
        """Make a waiting file safe from deletion, until there is time to copy it."""
        if file.version.kind is EntryKind.SYMLINK:
            self.copy(file, True, 0)
        elif file.version.content is None:
            with suppress(OSError), opened_if_local(self.place(file.path)) as descriptor:
                if is_untouched(file, os.fstat(descriptor)):
                    content = self._hold(file, descriptor)
                    file = self._restamped(file, descriptor)
                    self._save(file, content, None, waiting=True)

    def hold_log(self, file: GuardedFile, content: Content) -> None:
        self.store.logs.hold(self.store.file_of(content.id), self.place(file.path))

    def _copy_symlink(self, file: GuardedFile) -> None:
        if not is_untouched(file, os.lstat(place := self.place(file.path))):
            raise _AbandonedError
        self._save(file, self.store.add_chunks([os.readlink(os.fsencode(place))]), None)

    def _copy_file(
        self, file: GuardedFile, descriptor: int, strict: bool, end: float, any_size: bool
    ) -> None:
        status, earlier = os.fstat(descriptor), self.store.content_of(file.version)
        if not is_untouched(file, status):
            if strict or earlier or not stat.S_ISREG(status.st_mode):
                raise _AbandonedError
            grew = inode_of(status) == file.inode and status.st_size > file.version.size
            happened = Happened.APPENDED if grew else Happened.OVERWRITTEN
            self.store.log(file.path, happened, file.version, (OUTSIDE, False))
            file = replace(file, version=version_of(status), inode=inode_of(status), stamp=0)
        size, database = status.st_size, is_sqlite(descriptor)
        file = replace(file, version=replace(file.version, database=database))
        problem = self.obstacle(size, database, size, any_size)
        chunks: Iterable[memoryview] = chunks_of(descriptor, size)
        if database and not problem:
            image = read_database(self.place(file.path), descriptor, self.store.path / "held")
            chunks, problem = chunks_in(image or b""), BEING_WRITTEN if image is None else None
        if problem:
            content = earlier or self._hold(file, descriptor)
            if content is None and not (any_size or database) and size <= LARGEST_UNLINKED:
                self._copy_file(file, descriptor, strict, end, any_size=True)
                return
            cloned = content is not None and content.held is Held.FILE
            self._save(self._restamped(file, descriptor), content, None if cloned else problem)
            return
        content = self.store.add_chunks(_until(end, chunks))
        # A file that is never at rest is better copied as it is than not at all.
        if (strict or earlier) and not (database or is_untouched(file, os.fstat(descriptor))):
            raise _AbandonedError
        if earlier and earlier.held.is_shared:
            self.store.database.move_versions(earlier.id, content.id)
        self._save(file, content, None)

    def _hold(self, file: GuardedFile, descriptor: int) -> Content | None:
        database = is_sqlite(descriptor)
        content = self.store.hold(self.place(file.path), descriptor, may_clone=not database)
        if content and database:
            self.hold_log(file, content)
        return content

    def _restamped(self, file: GuardedFile, descriptor: int) -> GuardedFile:
        now, status = time.time_ns(), os.fstat(descriptor)
        file = replace(file, version=replace(file.version, database=is_sqlite(descriptor)))
        if not is_as_logged(file, status):
            return file
        self.restamp(file.path, stamp := stamp_of(status, now))
        return replace(file, stamp=stamp)

    def _save(
        self, file: GuardedFile, content: Content | None, problem: str | None, waiting: bool = False
    ) -> None:
        version = file.version
        if content:
            version = replace(version, content=content.id, size=content.size, lost=None)
        elif version.content is None and problem:
            version = replace(version, lost=problem)
        self.store.database.put_file(
            replace(file, version=version, problem=problem, waiting=waiting)
        )
        if file.version.content != version.content:
            self.store.release(file.version.content)


def _until(end: float, chunks: Iterable[memoryview]) -> Iterator[memoryview]:
    for chunk in chunks:
        if time.monotonic() > end:
            raise _AbandonedError
        yield chunk
