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

Helpers check each folder's files while the scan goes on. They get a folder only once it is
watched, so that no later change is missed.
"""

import logging
import os
from array import array
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

from ..model.files import Entry, EntryKind
from ..objects.blob_sizes import BlobSizes
from ..objects.snapshots import join
from ..objects.store import ObjectStore, object_id
from . import access
from .coverage import Coverage
from .databases import SIDE_SUFFIXES, main_file
from .git_index import plain_entries
from .index import KnownFolder, Unread
from .stat_helper import Confirmed, Job, confirm
from .stat_pool import StatPool
from .usergit import ask, git_folders

log = logging.getLogger(__name__)

LEAST_INDEX_SIZE = 50_000
"""With a smaller index, of about 500 files, reading them all costs no more than asking git."""

_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_FILTER_COMMANDS = r"^filter\..*\.(clean|smudge|process)$"
_LFS_POINTER_SIZE = 128
"""The one size of file whose LFS pointer is as long as itself."""
_LARGEST_SAMPLE = 1 << 20
_FILES_PER_BATCH = 2_000
_CLAIMED = Unread(private=False, in_git=True, size=0)


class CleanFiles:
    """What the index of the project's own repository said at one moment."""

    def __init__(self, store: ObjectStore, coverage: Coverage) -> None:
        self._root, self._coverage = coverage.root, coverage
        self._blobs: dict[str, dict[str, str]] = {}
        self._stamps: dict[str, dict[str, int]] = {}
        """By folder and name, as the blobs are: a hash of what the index has of a file's stat."""
        try:
            self._load(store)
        except FileNotFoundError:
            self._blobs = {}
        except (OSError, ValueError) as error:
            log.info("git's index in %r is not used: %s", self._root, error)
            self._blobs = {}
        self._count = sum(map(len, self._blobs.values()))
        self._pool, self._sender = StatPool(), ThreadPoolExecutor(1)
        self._claims: list[tuple[KnownFolder, list[str]]] = []
        self._unsent: list[Job] = []
        self._unsent_files = 0
        self._batches: list[Future[list[Confirmed]]] = []

    def claim(self, folder: KnownFolder, names: Collection[str]) -> Collection[str]:
        """Start checking those of a new folder's names that git knows. Returns the others."""
        known = self._blobs.get(folder.path)
        if not known or not (claimed := list(self._ordinary(folder.path, names) & known.keys())):
            return names
        folder.unread = dict.fromkeys(claimed, _CLAIMED)
        self._claims.append((folder, claimed))
        self._unsent.append(self._job(folder.path, claimed))
        self._unsent_files += len(claimed)
        if self._unsent_files >= _FILES_PER_BATCH:
            self._send()
        return [name for name in names if name not in folder.unread]

    def take(self) -> list[str]:
        """Add the claimed files that are unchanged. Returns the other paths, to be scanned."""
        self._send()
        answers, doubtful = (each for batch in self._batches for each in batch.result()), []
        for (folder, names), (stamps, modes) in zip(self._claims, answers, strict=True):
            blobs = map(self._blobs[folder.path].__getitem__, names)
            entries = map(Entry, repeat(EntryKind.FILE), blobs, modes)
            folder.listing.entries.update(zip(names, entries, strict=True))
            folder.stamps.update(zip(names, stamps, strict=True))
            for name, mode in zip(names, modes, strict=True):
                del folder.unread[name]
                if not mode:
                    folder.drop(name)
                    doubtful.append(join(folder.path, name))
        return doubtful

    def close(self) -> None:
        self._sender.shutdown(cancel_futures=True)
        self._pool.close()

    def _job(self, folder: str, names: list[str]) -> Job:
        stamps = array("q", map(self._stamps[folder].__getitem__, names))
        return os.fsencode(folder), os.fsencode("\0".join(names)), stamps.tobytes()

    def _send(self) -> None:
        if jobs := self._unsent:
            root, count = os.fsencode(self._root), self._count
            self._batches.append(self._sender.submit(self._pool.run, confirm, root, jobs, count))
        self._unsent, self._unsent_files = [], 0

    def _ordinary(self, folder: str, names: Collection[str]) -> set[str]:
        """The names that are not excluded, and not a database that has side files."""
        ordinary = set(names) - self._coverage.excluded_among(folder, names)
        for name in names:
            if name.endswith(SIDE_SUFFIXES):
                ordinary -= {name, main_file(name)}
        return ordinary

    def _load(self, store: ObjectStore) -> None:
        file = git_folders(self._root)[0] / "index"
        status = os.stat(file)
        if status.st_size < LEAST_INDEX_SIZE:
            return
        with ThreadPoolExecutor(1) as pool:
            converted = pool.submit(_converted_paths, self._root)
            samples = self._add(file.read_bytes(), status.st_mtime_ns, BlobSizes(store))
        for path in converted.result():
            folder, _, name = path.rpartition("/")
            self._blobs.get(folder, {}).pop(name, None)
        if access.stamp(os.stat(file)) != access.stamp(status):
            raise ValueError("it changed while it was being read")
        for folder, name in samples:
            if self._was_converted(folder, name):
                raise ValueError(f"its blob for {join(folder, name)!r} is not the file's bytes")

    def _add(self, index: bytes, written: int, sizes: BlobSizes) -> Iterable[tuple[str, str]]:
        """Keep the settled files whose blobs have their size. Returns one for each extension."""
        limit, long_settled, samples = self._coverage.size_limit, written - access.LONGEST_TICK, {}
        previous = None
        for path, (blob, ctime, mtime, size, inode) in plain_entries(index):
            if (
                mtime < written
                and (ctime < long_settled or access.settles_at(ctime) < written)
                and _LFS_POINTER_SIZE != size <= limit
                and sizes.of(blob) == size
            ):
                folder, _, name = path.rpartition("/")
                if folder != previous:
                    previous, blobs = folder, self._blobs.setdefault(folder, {})
                    stamps = self._stamps.setdefault(folder, {})
                blobs[name], stamps[name] = blob, hash((ctime, mtime, size, inode))
                extension = name[name.rfind(".") :]
                if extension not in samples and 0 < size <= _LARGEST_SAMPLE:
                    samples[extension] = folder, name
        return samples.values()

    def _was_converted(self, folder: str, name: str) -> bool:
        blobs = self._blobs[folder]
        if name not in blobs or not self._ordinary(folder, [name]):
            return False
        [(_, [mode])] = confirm(os.fsencode(self._root), [self._job(folder, [name])])
        if not mode:
            return False
        try:
            with access.opened(self._root, folder) as descriptor:
                status = os.lstat(name, dir_fd=descriptor)
                data = access.read_file(descriptor, name, status, _LARGEST_SAMPLE)
        except (OSError, access.UnreadableError):
            del blobs[name]  # The scan will say why it cannot be read.
            return False
        return object_id("blob", data) != blobs[name]


def _converted_paths(root: Path) -> list[str]:
    """The paths that an attribute may convert. Raises `ValueError` if any path might be."""
    names = ask(root, "config", "--name-only", "--get-regexp", _FILTER_COMMANDS) or b""
    if any(name.rpartition(b".")[0] != b"filter.lfs" for name in names.splitlines()):
        raise ValueError("a filter is configured")
    if (listed := ask(root, "ls-files", "-z", "--", ".", _CONVERTED)) is None:
        raise ValueError("git cannot list its attributes")
    return os.fsdecode(listed).split("\0")[:-1]
