"""A folder's guard store: the current copy of each guarded file, and the log of their changes.

Small files are in one SQLite file, as chunks that versions share. Large ones are reflinks or hard
links beside it, or descriptors that the daemon holds open.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ..db.guard import GuardDatabase
from ..disk import store_errors, sync_all
from ..model.errors import StoreError
from ..model.guard_log import Content, GuardedFile, Happened, Held, LogEntry, Version
from ..stages import reach
from ..workspace import access
from . import files
from .databases import read_database
from .files import CHUNK, chunks_of, digest_of, sample_of, split_digests
from .held_logs import HeldLogs

WRITTEN_IN_PLACE = "it was written in place, and was only linked, not copied"
NOT_HELD = "the daemon stopped while it held the only copy open"
MOST_DESCRIPTORS = 32
_FREE_SPACE_KEPT = 1 << 30


class DamagedCopyError(StoreError):
    """One version cannot be read, though the store can."""


def store_path(folder_state: Path) -> Path:
    return folder_state / "guarded"


def has_store(path: Path) -> bool:
    return (path / "guard.db").exists()


class GuardStore:
    """Reads a store, from any process. One thread at a time may use it."""

    def __init__(self, path: Path, writable: bool = False) -> None:
        self.path, self.database = path, GuardDatabase(path / "guard.db", writable)
        self._descriptors: dict[int, int] = {}

    @classmethod
    def if_present(cls, folder_state: Path) -> "GuardStore | None":
        path = store_path(folder_state)
        return cls(path) if has_store(path) else None

    def close(self) -> None:
        self.database.close()

    def knows(self, mark: int | None) -> bool:
        """False for no mark, and for one from a store that has since been started again."""
        first, latest = self.database.marks()
        return mark is not None and first <= mark <= latest

    def current(self, path: str) -> GuardedFile | None:
        return self.database.file(path)

    def entries(
        self, after: int = 0, until: int | None = None, path: str | None = None
    ) -> list[LogEntry]:
        """What happened between two marks, oldest first."""
        return self.database.entries(after, until, path)

    def version_at(self, path: str, mark: int) -> Version | None:
        """What a path was at a mark or, if it was not guarded then, when it was first found."""
        for entry in self.entries(mark, path=path):
            if entry.happened is not Happened.FOUND:
                return entry.before
        return file.version if (file := self.current(path)) else None

    def read(self, version: Version) -> Iterator[bytes]:
        """A file's bytes or a symlink's target. Raises `StoreError` if they cannot come back."""
        content = self.content_of(version)
        if content is None:
            raise StoreError(f"That version is lost: {version.lost or 'it is not in the store'}.")
        left = content.size if version.database else version.size
        if content.held is Held.CHUNKS:
            for digest in split_digests(content.digests)[: -(-left // CHUNK)]:
                data = self.database.chunk(digest)
                if data is None or digest_of(data) != digest:
                    raise DamagedCopyError(f"The copy in {self.path} is damaged.")
                yield data[:left]
                left -= len(data)
            return
        with store_errors("read a guarded file's copy"), self.opened(content) as descriptor:
            if version.database:
                image = read_database(str(self.file_of(content.id)), descriptor, self.path / "held")
                if image is None:
                    raise StoreError("A program is still writing to that database.")
                yield image
            elif self.is_intact(content):
                yield from map(bytes, chunks_of(descriptor, left))
            else:
                raise StoreError(f"That version is lost: {WRITTEN_IN_PLACE}.")

    def content_of(self, version: Version) -> Content | None:
        return None if version.content is None else self.database.content(version.content)

    def is_intact(self, content: Content) -> bool:
        """Whether a file that is not in chunks still starts as it did, judging by a sample."""
        with self.opened(content) as descriptor:
            return sample_of(descriptor, content.size) == content.digests

    def file_of(self, content: int) -> Path:
        return self.path / "held" / str(content)

    @contextmanager
    def opened(self, content: Content) -> Iterator[int]:
        if content.id in self._descriptors:
            yield self._descriptors[content.id]
            return
        status = os.lstat(file := self.file_of(content.id))
        if status.st_nlink == 1 and not status.st_mode & stat.S_IRUSR:
            file.chmod(0o600)  # it is no longer the user's file too
        with files.opened(file) as descriptor:
            yield descriptor


class WritableStore(GuardStore):
    """The daemon's store. Changes go in an `atomic` block."""

    def __init__(self, path: Path) -> None:
        with store_errors("open the store of guarded files"):
            (path / "held").mkdir(mode=0o700, parents=True, exist_ok=True)
            super().__init__(path, writable=True)
            self._identity = os.stat(path / "guard.db")
        self.logs = HeldLogs()
        self._added: list[int] = []
        self._removed: list[int] = []
        self._depth, self._began = 0, 0.0
        with ExitStack() as failure:
            failure.callback(self.close)
            self.mark = self._next = self.database.marks()[1]
            self._remove_leftovers()
            failure.pop_all()

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
        self.logs.close()
        super().close()

    def is_in_place(self) -> bool:
        status = access.status_of(None, str(self.path / "guard.db"))
        return status is not None and os.path.samestat(status, self._identity)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Files beside the database are made before its commit, and removed after it."""
        added, removed, number = len(self._added), len(self._removed), self._next
        self._began = self._began if self._depth else time.time()
        self._depth += 1
        try:
            with self.database.atomic():
                yield
                if self._depth == 1:
                    reach("guard.committing")
        except BaseException:
            self._discard(self._added[added:])
            del self._added[added:], self._removed[removed:]
            self._next = number
            raise
        finally:
            self._depth -= 1
        if not self._depth:
            unused, self._added, self._removed, self.mark = self._removed, [], [], self._next
            self._discard(unused)

    def flush(self) -> None:
        """Make all that is stored survive a power cut."""
        with store_errors("save guarded files"):
            own = (c for c in self.database.contents_outside_chunks() if c.held is Held.FILE)
            sync_all([self.path / "held", *(self.file_of(each.id) for each in own)])
        self.database.flush()

    def free_space(self) -> int:
        """How much may be written without filling the user's disk."""
        usage = shutil.disk_usage(self.path)
        return usage.free - min(_FREE_SPACE_KEPT, usage.total // 10)

    def log(
        self,
        path: str,
        happened: Happened,
        before: Version | None,
        author: tuple[str, bool],
        moved_to: str | None = None,
    ) -> LogEntry:
        self._next += 1
        at = self._began if self._depth else time.time()
        entry = LogEntry(self._next, path, happened, before, *author, at, moved_to)
        self.database.append(entry)
        return entry

    def add_chunks(self, chunks: Iterable[bytes | memoryview]) -> Content:
        return self.database.add_content(Held.CHUNKS, *self._use_chunks(chunks))

    def extend(self, content: Content, descriptor: int, size: int) -> Content:
        """Add what was appended to a file. Its earlier versions go on using the start."""
        whole = content.size // CHUNK
        kept = content.digests[: whole * files.DIGEST_SIZE]
        added, digests = self._use_chunks(chunks_of(descriptor, size, whole * CHUNK))
        self.database.release_chunks(split_digests(content.digests[len(kept) :]))
        content = replace(content, size=whole * CHUNK + added, digests=kept + digests)
        self.database.update_content(content)
        return content

    def add_file(self, size: int, sample: bytes) -> Content:
        """Make its `file_of` within the same `atomic` block."""
        content = self.database.add_content(Held.FILE, size, sample)
        self._added.append(content.id)
        return content

    def hold(self, path: str, descriptor: int, may_clone: bool = True) -> Content | None:
        """Keep a file without copying it, in the best way that works."""
        status = os.fstat(descriptor)
        content = self.add_file(status.st_size, sample_of(descriptor, status.st_size))
        target = self.file_of(content.id)
        with suppress(OSError):
            if may_clone and files.reflink(descriptor, target):
                return content
        if files.hard_link(path, status, target):
            content = replace(content, held=Held.LINK)
        elif self._may_hold_open(status):
            self._descriptors[content.id] = os.dup(descriptor)
            content = replace(content, held=Held.DESCRIPTOR)
        else:
            self.remove(content, "")
            return None
        self.database.update_content(content)
        return content

    def open_in_place_of_link(self, content: Content) -> None:
        """gzip and the like refuse a file with another link. Call it outside `atomic` blocks."""
        file = self.file_of(content.id)
        with store_errors("hold a large file open"), files.opened(file) as descriptor:
            if self._may_hold_open(os.fstat(descriptor)):
                self.database.update_content(replace(content, held=Held.DESCRIPTOR))
                self._descriptors[content.id] = os.dup(descriptor)
                file.unlink()

    def open_only(self) -> list[Content]:
        """The destroyed files that exist only as a descriptor."""
        held = (self.database.content(id) for id in self._descriptors)
        return [each for each in held if each and not self.database.is_current(each.id)]

    def open_and_deleted(self) -> list[Content]:
        """The intact files that exist only as a descriptor, going by the disk and not the log."""
        with store_errors("save a deleted file"):
            gone = (id for id, each in self._descriptors.items() if not os.fstat(each).st_nlink)
            held = map(self.database.content, gone)
            return [each for each in held if each and self.is_intact(each)]

    def save_open_file(self, content: Content, seconds: float) -> None:
        """Copy more of an `open_only` file into the store, for about this long."""
        end, descriptor = time.monotonic() + seconds, self._descriptors[content.id]
        file = self.file_of(content.id)
        with store_errors("save a deleted file"):
            with file.open("ab") as copy:
                for chunk in chunks_of(descriptor, content.size, copy.tell()):
                    copy.write(chunk)
                    if time.monotonic() > end:
                        return
            self.logs.save(file)
            sync_all([each for each in (file, Path(f"{file}-wal")) if each.exists()])
        self.database.update_content(replace(content, held=Held.FILE))
        os.close(self._descriptors.pop(content.id))
        self.logs.let_go(file)

    def release(self, content: int | None) -> None:
        """Remove bytes if no version uses them."""
        if content is not None and (unused := self.database.unused_content(content)):
            self.remove(unused, "")

    def remove(self, content: Content, reason: str) -> None:
        """Remove bytes. The versions that use them are lost, for this reason."""
        self.database.remove_content(content.id, reason)
        if content.held is Held.CHUNKS:
            self.database.release_chunks(split_digests(content.digests))
        else:
            self._removed.append(content.id)

    def drop_versions(self, numbers: Iterable[int], reason: str | None) -> None:
        """Free the bytes of these log entries, which then say why. With no reason, they go too."""
        with self.atomic():
            for number in numbers:
                self.release(self.database.drop_version(number, reason or ""))
                if reason is None:
                    self.database.remove_entry(number)
        self.database.compact()

    def _may_hold_open(self, status: os.stat_result) -> bool:
        return len(self._descriptors) < MOST_DESCRIPTORS and files.may_hold_open(status)

    def _use_chunks(self, chunks: Iterable[bytes | memoryview]) -> tuple[int, bytes]:
        size, digests = 0, []
        for chunk in chunks:
            digests.append(digest_of(chunk))
            self.database.use_chunk(digests[-1], chunk)
            size += len(chunk)
        return size, b"".join(digests)

    def _discard(self, contents: Iterable[int]) -> None:
        for id in contents:
            if id in self._descriptors:
                os.close(self._descriptors.pop(id))
            self.file_of(id).unlink(missing_ok=True)
            self.logs.drop(self.file_of(id))

    def _remove_leftovers(self) -> None:
        """Make the database and the files beside it agree, after a daemon was killed."""
        with store_errors("open the store of guarded files"), self.atomic():
            names, wanted = set(os.listdir(self.path / "held")), set()
            for content in self.database.contents_outside_chunks():
                if content.held is Held.DESCRIPTOR:
                    self.remove(content, NOT_HELD)
                elif str(content.id) not in names:
                    self.remove(content, "its copy was removed from the store")
                else:
                    wanted |= {str(content.id), f"{content.id}-wal"}
            for name in names - wanted:
                access.remove(self.path / "held" / name)
