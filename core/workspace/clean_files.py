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
import re
import stat
import sys
from collections.abc import Iterable

from ..model.files import Entry, EntryKind
from ..objects.blob_sizes import BlobSizes
from ..objects.store import ObjectStore, object_id
from . import access
from .coverage import Coverage
from .databases import SIDE_SUFFIXES, main_file
from .usergit import ask, git_folders

log = logging.getLogger(__name__)

LEAST_INDEX_SIZE = 50_000
"""With a smaller index, of about 500 files, reading them all costs no more than asking git."""

_UNCONVERTED = ":(attr:!filter !ident !working-tree-encoding)"
# If git changes this format, nothing matches and every file is read.
_ENTRY = re.compile(
    rb" ([0-9a-f]{40}) 0\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n"
    rb"  dev: \d+\tino: (\d+)\n.*\n  size: (\d+)\tflags: ([0-9a-f]+)\n"
)
_ASSUME_UNCHANGED, _INTENT_TO_ADD, _SKIP_WORKTREE = 1 << 15, 1 << 29, 1 << 30
_NOT_COMPARED = _ASSUME_UNCHANGED | _INTENT_TO_ADD | _SKIP_WORKTREE
_FILTER_COMMANDS = r"^filter\..*\.(clean|smudge|process)$"
_LFS_POINTER_SIZE = 128
"""The one size of file whose LFS pointer is as long as itself."""
_LARGEST_SAMPLE = 1 << 20
_LOW_32_BITS = 0xFFFFFFFF
_SECOND = 1_000_000_000


class CleanFiles:
    """What the index of the project's own repository said at one moment."""

    def __init__(self, store: ObjectStore, coverage: Coverage) -> None:
        self._coverage = coverage
        self._user = os.geteuid()
        self._index_written = 0
        self._files: dict[str, tuple[str, int]] = {}
        """Each path's blob, and the hash of its times, inode and size."""
        self._read_index(store)

    def __bool__(self) -> bool:
        return bool(self._files)

    def take(
        self, folder: str, descriptor: int, names: Iterable[str]
    ) -> tuple[dict[str, Entry], dict[str, int]]:
        """The entries and stamps of those of a folder's names that need no reading."""
        entries, stamps = {}, {}
        prefix, names = folder and f"{folder}/", list(names)
        databases = {main_file(name) for name in names if name.endswith(SIDE_SUFFIXES)}
        excluded, kind = self._coverage.exclusion, EntryKind.FILE
        for name in names:
            known = self._files.pop(path := prefix + name, None)
            if known is None or excluded(path) or (databases and main_file(name) in databases):
                continue
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except OSError:
                continue  # The scan will meet the same error, and handle it.
            if self._is_unchanged(status, known[1]):
                entries[name] = Entry(kind, known[0], status.st_mode & 0o7777)
                stamps[name] = access.stamp(status)
        return entries, stamps

    def _is_unchanged(self, status: os.stat_result, expected: int) -> bool:
        mode, mtime = status.st_mode, status.st_mtime_ns
        found = status.st_ctime_ns, mtime, status.st_ino & _LOW_32_BITS, status.st_size
        return (
            hash(found) == expected
            and stat.S_ISREG(mode)
            and mtime < self._index_written
            and access.settled(status, self._index_written)
            and bool(mode & 0o400 if status.st_uid == self._user else mode & 0o044 == 0o044)
        )

    def _read_index(self, store: ObjectStore) -> None:
        root = self._coverage.root
        try:
            index = os.stat(git_folders(root)[0] / "index")
        except (OSError, ValueError):
            return
        if index.st_size < LEAST_INDEX_SIZE or self._has_filters():
            return
        self._index_written = index.st_mtime_ns
        listed = ask(root, "ls-files", "-z", "--stage", "--debug", _UNCONVERTED) or b""
        size_of, limit = BlobSizes(store), self._coverage.size_limit
        encoding = sys.getfilesystemencoding()
        samples: dict[bytes, str] = {}
        for row in _ENTRY.finditer(listed):
            raw_id, raw_path, ctime, ctime_ns, mtime, mtime_ns, inode, length, flags = row.groups()
            blob, size = raw_id.decode(), int(length)
            if flags != b"0" and int(flags, 16) & _NOT_COMPARED:
                continue
            if size > limit or size == _LFS_POINTER_SIZE or size_of(blob) != size:
                continue
            changed = int(ctime) * _SECOND + int(ctime_ns)
            modified = int(mtime) * _SECOND + int(mtime_ns)
            path = raw_path.decode(encoding, "surrogateescape")
            self._files[path] = blob, hash((changed, modified, int(inode), size))
            if 0 < size <= _LARGEST_SAMPLE:
                extension = raw_path.rpartition(b".")[2]
                samples[b"" if b"/" in extension else extension] = path
        if converted := next(filter(self._was_converted, samples.values()), None):
            log.info("git's copy of %r is not the file's bytes, so all will be read", converted)
            self._files.clear()

    def _has_filters(self) -> bool:
        names = ask(self._coverage.root, "config", "--name-only", "--get-regexp", _FILTER_COMMANDS)
        return any(
            name.rpartition(b".")[0] != b"filter.lfs" for name in (names or b"").splitlines()
        )

    def _was_converted(self, path: str) -> bool:
        (blob, expected), (folder, _, name) = self._files[path], path.rpartition("/")
        if self._coverage.exclusion(path):
            return False
        try:
            with access.opened(self._coverage.root, folder) as descriptor:
                status = os.lstat(name, dir_fd=descriptor)
                if not self._is_unchanged(status, expected):
                    return False
                data = access.read_file(descriptor, name, status, _LARGEST_SAMPLE)
        except (OSError, access.UnreadableError):
            del self._files[path]  # The scan will say why it cannot be read.
            return False
        return object_id("blob", data) != blob
