"""Taking the blobs of clean files from git's index, so that a first snapshot need not read them.

git calls a file clean if it would *convert* to its blob. A snapshot needs its very bytes, so a
file is taken only if all of this holds, and is otherwise read:

- Its times to the nanosecond, inode and size are those in the index, whatever git is set to
  compare, and it had settled before the index was written.
- The store has the blob, and the blob has the file's size. That rules out every change of line
  endings, and LFS, under past settings as well as today's.
- No `filter`, `ident` or `working-tree-encoding` attribute names it, and no filter but LFS is
  configured. These can change bytes and keep the size.
- Reading one file of each extension found no such change. Nothing else can show a filter whose
  attribute and configuration have both been removed.
"""

import logging
import os
import stat
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..model.files import Entry, EntryKind
from ..objects.blob_sizes import BlobSizes
from ..objects.snapshots import join
from ..objects.store import ObjectStore, object_id
from . import access
from .coverage import Coverage
from .databases import SIDE_SUFFIXES, main_file
from .git_index import IndexEntry, plain_entries
from .usergit import ask, git_folders

log = logging.getLogger(__name__)

LEAST_INDEX_SIZE = 50_000
"""With a smaller index, of about 500 files, reading them all costs no more than asking git."""

_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_FILTER_COMMANDS = r"^filter\..*\.(clean|smudge|process)$"
_LFS_POINTER_SIZE = 128
"""The one size of file whose LFS pointer is as long as itself."""
_LARGEST_SAMPLE = 1 << 20
_TYPE_AND_READING, _READABLE_FILE = 0o170444, stat.S_IFREG | 0o444
_LOW_32_BITS = 0xFFFFFFFF
_LONGEST_TICK = 2_000_000_000


class CleanFiles:
    """What the index of the project's own repository said at one moment."""

    def __init__(self, store: ObjectStore, coverage: Coverage) -> None:
        self._root, self._coverage = coverage.root, coverage
        self._index_written = 0
        self._folders: dict[str, dict[str, IndexEntry]] = {}
        try:
            self._load(store)
        except FileNotFoundError:
            self._folders = {}
        except (OSError, ValueError) as error:
            log.info("git's index in %r is not used: %s", self._root, error)
            self._folders = {}

    def take(
        self, folder: str, descriptor: int, names: Collection[str]
    ) -> tuple[dict[str, Entry], dict[str, int]]:
        """The entries and stamps of those of a folder's names that need no reading."""
        entries, stamps = {}, {}
        known, kind = self._folders.get(folder, {}), EntryKind.FILE
        long_settled = self._index_written - _LONGEST_TICK
        for name in self._ordinary(folder, names).intersection(known):
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except OSError:
                continue  # The scan will meet the same error, and handle it.
            blob, ctime, mtime, size, inode = known[name]
            if (
                status.st_ctime_ns == ctime
                and status.st_mtime_ns == mtime
                and status.st_size == size
                and status.st_ino & _LOW_32_BITS == inode
            ):
                mode = status.st_mode
                usual = ctime < long_settled > mtime and mode & _TYPE_AND_READING == _READABLE_FILE
                if usual or self._is_settled_and_readable(status):
                    entries[name] = Entry(kind, blob, mode & 0o7777)
                    stamps[name] = access.stamp(status)
        return entries, stamps

    def _ordinary(self, folder: str, names: Collection[str]) -> set[str]:
        """The names that are not excluded, and not a database that has side files."""
        ordinary = set(names) - self._coverage.excluded_among(folder, names)
        for name in names:
            if name.endswith(SIDE_SUFFIXES):
                ordinary -= {name, main_file(name)}
        return ordinary

    def _is_settled_and_readable(self, status: os.stat_result) -> bool:
        mode = status.st_mode
        return (
            stat.S_ISREG(mode)
            and status.st_mtime_ns < self._index_written
            and access.settled(status, self._index_written)
            and bool(mode & 0o400 if status.st_uid == os.geteuid() else mode & 0o044 == 0o044)
        )

    def _load(self, store: ObjectStore) -> None:
        file = git_folders(self._root)[0] / "index"
        status = os.stat(file)
        if status.st_size < LEAST_INDEX_SIZE:
            return
        self._index_written = status.st_mtime_ns
        with ThreadPoolExecutor(1) as pool:
            converted = pool.submit(_converted_paths, self._root)
            samples = self._add(file.read_bytes(), BlobSizes(store))
        for path in converted.result():
            folder, _, name = path.rpartition("/")
            self._folders.get(folder, {}).pop(name, None)
        if access.stamp(os.stat(file)) != access.stamp(status):
            raise ValueError("it changed while it was being read")
        for folder, name in samples:
            if self._was_converted(folder, name):
                raise ValueError(f"its blob for {join(folder, name)!r} is not the file's bytes")

    def _add(self, index: bytes, sizes: BlobSizes) -> Iterable[tuple[str, str]]:
        """Keep the files whose blobs have their size. Returns one file for each extension."""
        limit, folders, samples = self._coverage.size_limit, self._folders, {}
        for path, entry in plain_entries(index):
            size = entry[3]
            if size <= limit and size != _LFS_POINTER_SIZE and sizes.of(entry[0]) == size:
                folder, _, name = path.rpartition("/")
                if folder not in folders:
                    folders[folder] = {}
                folders[folder][name] = entry
                extension = name[name.rfind(".") :]
                if extension not in samples and 0 < size <= _LARGEST_SAMPLE:
                    samples[extension] = folder, name
        return samples.values()

    def _was_converted(self, folder: str, name: str) -> bool:
        try:
            with access.opened(self._root, folder) as descriptor:
                if not (entry := self.take(folder, descriptor, [name])[0].get(name)):
                    return False
                status = os.lstat(name, dir_fd=descriptor)
                data = access.read_file(descriptor, name, status, _LARGEST_SAMPLE)
        except (OSError, access.UnreadableError):
            self._folders[folder].pop(name, None)  # The scan will say why it cannot be read.
            return False
        return object_id("blob", data) != entry.blob


def _converted_paths(root: Path) -> list[str]:
    """The paths that an attribute may convert. Raises `ValueError` if any path might be."""
    names = ask(root, "config", "--name-only", "--get-regexp", _FILTER_COMMANDS) or b""
    if any(name.rpartition(b".")[0] != b"filter.lfs" for name in names.splitlines()):
        raise ValueError("a filter is configured")
    if (listed := ask(root, "ls-files", "-z", "--", ".", _CONVERTED)) is None:
        raise ValueError("git cannot list its attributes")
    return os.fsdecode(listed).split("\0")[:-1]
