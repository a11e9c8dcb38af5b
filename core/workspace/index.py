"""The in-memory index of a project's folders, and writing it to the store as a snapshot."""

import os
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..disk import replace_file, store_errors
from ..model.files import Entry, EntryKind
from ..model.reports import OnProgress, Progress, Skipped
from ..objects.listings import Listing, Node, write_listing
from ..objects.snapshots import LINKED_WORKTREE, SELF_IGNORED, UNREPORTED, join
from ..objects.store import ObjectStore
from ..stages import reach
from . import access
from .access import stamp
from .coverage import HELD_OUT, Coverage
from .databases import database_files, has_header, is_database_on_disk, main_file, write_marker
from .ignore import IGNORE_FILE, Rules
from .keep import Keep, Reach
from .usergit import Checkout

_CACHE_RECORD = struct.Struct("<q20s")
_FILES_PER_REPORT = 500
_RACED = "moved or deleted while it was being read"
_INCONSISTENT = "a database that was being written each time it was read"
_DATABASE_READS = 5
_SMALL = 1 << 20
_HELD_FILES, _HELD_BYTES = 100, 8 << 20


class Unread(NamedTuple):
    """A file that a scan found new or changed, and that has yet to be read."""

    private: bool
    in_git: bool
    """Tracked, and not written since git's index was."""
    size: int

    @property
    def priority(self) -> tuple[int, bool]:
        """Sort key for reading. An agent may delete files during a long read, so small files
        that git has no copy of go first. Large files are ordered by magnitude."""
        return max(self.size, _SMALL).bit_length(), self.in_git


class _Read(NamedTuple):
    status: os.stat_result
    at: int
    data: bytes
    blob: str | None
    """The blob id if the file is already stored. `data` is then empty."""


class Scope(NamedTuple):
    """The ignore rules and git checkout that decide which of a folder's names are covered."""

    rules: Rules
    checkout: Checkout
    top: str
    """The path of the checkout that the folder belongs to."""
    ignored: bool = False
    """The folder is ignored, and is entered only for the tracked, kept or adopted files in it."""


@dataclass(slots=True, eq=False)
class KnownFolder:
    path: str
    mode: int = 0
    scope: Scope | None = None
    patterns: tuple[str, ...] = ()
    """The patterns in this folder's `.gitignore`."""
    checkout: Checkout | None = None
    """Set at the root, and wherever there is a `.git`."""
    linked_worktree: bool = False
    listing: Listing = field(default_factory=Listing)
    stamps: dict[str, int] = field(default_factory=dict)
    """Each file's `stamp` (a hash of its stat) when it was read. A match avoids a reread."""
    ignored: dict[str, bool] = field(default_factory=dict)
    """Each ignored name, and whether it is a folder."""
    children: dict[str, "KnownFolder"] = field(default_factory=dict)
    unread: dict[str, Unread] = field(default_factory=dict)
    side_files: set[str] = field(default_factory=set)
    """Names like `x-wal`. They are covered if their database is, so every visit rechecks them."""
    node: Node | None = None
    """The ids of the folder's stored git trees. None while it has changes that are not stored."""
    files: int = 0
    """The number of files in the folder, including subfolders."""

    def descend(self) -> Iterator["KnownFolder"]:
        """This folder and all below it. Another thread may be changing them meanwhile."""
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += list(folder.children.values())

    def stamped_blobs(self) -> Iterator[tuple[int, str]]:
        for folder in self.descend():
            for name, number in folder.stamps.copy().items():
                if (entry := folder.listing.entries.get(name)) and entry.blob:
                    yield number, entry.blob

    def drop(self, name: str, reason: str | None = None) -> None:
        """Forget a file or, with a reason, list it as left out."""
        for known in (self.listing.entries, self.listing.uncovered, self.stamps, self.unread):
            known.pop(name, None)
        if reason:
            self.listing.uncovered[name] = reason

    def skipped(self) -> Iterator[Skipped]:
        for name, reason in self.listing.uncovered.items():
            if reason not in UNREPORTED:
                yield Skipped(join(self.path, name), reason)


class SnapshotWriter:
    """Reads the files that a scan found changed, and rewrites the trees above them."""

    def __init__(self, store: ObjectStore, cache: Path, coverage: Coverage) -> None:
        self._root, self._store, self._cache, self._coverage = coverage.root, store, cache, coverage
        self.remembered: dict[int, str] = self._load()
        """The stat cache: blob ids by stamp, from an earlier process or from moved folders."""
        self.met_hard_link = False
        """Set when a file with more than one hard link is read."""
        self.skipped: dict[str, list[Skipped]] = {}
        """The paths that were left out, by folder."""
        self._held: list[tuple[KnownFolder, str, _Read, bool]] = []
        """Files that have been read, and that `write` stores once the agent has been released."""
        self._room = 0

    def forget_lost(self, top: KnownFolder) -> None:
        """Call before a full scan, after a capture failed. No lease protected what that capture
        found, so a repack may have dropped it."""
        for folder in top.descend():
            for name, entry in list(folder.listing.entries.items()):
                if entry.blob and not self._store.has(entry.blob):
                    folder.drop(name)
            folder.node = None

    def read(self, top: KnownFolder, total: int, progress: OnProgress | None) -> None:
        """Read the unread files. This is a capture's last access to the project."""
        self._held, self._room = [], _HELD_BYTES if total <= _HELD_FILES else 0
        batches: dict[tuple[int, bool], dict[KnownFolder, list[str]]] = {}
        done, waiting = 0, [top]
        while waiting:
            folder = waiting.pop()
            waiting += [child for child in folder.children.values() if child.node is None]
            for name, unread in folder.unread.items():
                batches.setdefault(unread.priority, {}).setdefault(folder, []).append(name)
        for priority in sorted(batches):
            for folder, names in batches[priority].items():
                for _ in self._read_files(folder, names):
                    done += 1
                    if progress and (done % _FILES_PER_REPORT == 0 or done == total):
                        progress(Progress("Reading files", done, total))

    def write(self, top: KnownFolder) -> Node:
        """Write the git trees of every changed folder, and return the root's."""

        def visit(folder: KnownFolder) -> Node:
            for name, child in folder.children.items():
                if child.node is None:
                    node = visit(child)
                    _add_to_parent(folder.listing, name, child, node, self._coverage.keep)
                    child.node = node
            return self._write(folder)

        while self._held:
            self._store_file(*self._held.pop())
        top.node = top.node or visit(top)
        self.remembered = {}
        return top.node

    def save(self, top: KnownFolder) -> None:
        blobs = self.remembered | dict(top.stamped_blobs())
        records = [
            _CACHE_RECORD.pack(number, bytes.fromhex(blob)) for number, blob in blobs.items()
        ]
        with store_errors("save the stat cache"):
            replace_file(self._cache, b"".join(records))

    def _load(self) -> dict[int, str]:
        try:
            records = _CACHE_RECORD.iter_unpack(self._cache.read_bytes())
        except (OSError, struct.error):
            return {}  # Without a usable cache, every file is read.
        return {number: raw.hex() for number, raw in records}

    def _read_files(self, folder: KnownFolder, names: list[str]) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(access.opened(self._root, folder.path))
            except OSError as error:
                for name in folder.unread.keys() & names:
                    folder.drop(name, _why_left_out(error))
                return
            for name in names:
                if unread := folder.unread.get(name):  # or it was read with its database
                    reach("capture.file")
                    try:
                        self._read_whole(folder, descriptor, name, unread.private)
                    except OSError as error:
                        folder.drop(name, _why_left_out(error))
                yield

    def _read_whole(self, folder: KnownFolder, descriptor: int, name: str, private: bool) -> None:
        """Read a file and, if it is part of a database, the other parts."""
        main = main_file(name) if name in folder.side_files else name
        has_sides = folder.side_files and not folder.side_files.isdisjoint(database_files(main))
        if has_sides and is_database_on_disk(descriptor, main):
            self._read_database(folder, descriptor, main, private)
        elif isinstance(read := self._read(descriptor, name), _Read) and has_header(read.data):
            self._read_database(folder, descriptor, name, private)
        elif isinstance(read, _Read) and len(read.data) < self._room and read.status.st_nlink == 1:
            self._held.append((folder, name, read, private))
            self._room -= len(read.data)
        else:
            self._store_file(folder, name, read, private)

    def _read_database(
        self, folder: KnownFolder, descriptor: int, main: str, private: bool
    ) -> None:
        """Read all of a database's files before storing any, to shorten the race with a writer."""
        names = [
            name
            for name in database_files(main)
            if name not in folder.children and not self._coverage.exclusion(join(folder.path, name))
        ]
        for _ in range(_DATABASE_READS):
            marker, found = write_marker(descriptor, main), {}
            for name in names:
                if (status := access.status_of(descriptor, name)) is None:
                    folder.drop(name)
                elif not stat.S_ISDIR(status.st_mode) and folder.stamps.get(name) != stamp(status):
                    found[name] = self._read(descriptor, name)
                    reach("capture.database")
            if marker == write_marker(descriptor, main):
                for name, read in found.items():
                    self._store_file(folder, name, read, private)
                break
        else:
            for name in {*folder.listing.entries, *folder.unread, *found}.intersection(names):
                folder.drop(name, _INCONSISTENT)
        folder.side_files.update((folder.listing.entries.keys() & names) - {main})

    def _read(self, descriptor: int, name: str) -> _Read | str:
        """Read a file, or return the reason that it is left out."""
        now, limit = time.time_ns(), self._coverage.size_limit
        try:
            status = os.lstat(name, dir_fd=descriptor)
            if stat.S_ISDIR(status.st_mode):
                return _RACED
            blob = self.remembered.get(stamp(status)) if self.remembered else None
            if blob and status.st_size <= limit and self._store.has(blob):
                return _Read(status, now, b"", blob)
            return _Read(status, now, access.read_file(descriptor, name, status, limit), None)
        except OSError as error:
            return _why_left_out(error)
        except access.UnreadableError as reason:
            return str(reason)

    def _store_file(self, folder: KnownFolder, name: str, read: _Read | str, private: bool) -> None:
        if isinstance(read, str):
            folder.drop(name, read)
            return
        blob = read.blob or self._store.write_blob(read.data)
        folder.drop(name)
        folder.listing.entries[name] = access.describe(read.status, blob, private)
        if access.settled(read.status, read.at):
            folder.stamps[name] = stamp(read.status)
        self.met_hard_link |= read.status.st_nlink > 1

    def _write(self, folder: KnownFolder) -> Node:
        listing = folder.listing
        ignore_file = listing.entries.get(IGNORE_FILE)
        listing.ignores = () if ignore_file and not ignore_file.private else folder.patterns
        if skipped := list(folder.skipped()):
            self.skipped[folder.path] = skipped
        else:
            self.skipped.pop(folder.path, None)
        reach("capture.tree")
        return write_listing(self._store, listing)


def _why_left_out(error: OSError) -> str:
    return _RACED if error.errno in access.GONE else access.unreadable(error)


def _add_to_parent(listing: Listing, name: str, child: KnownFolder, node: Node, keep: Keep) -> None:
    """Update a folder's entry in its parent's listing."""
    inner = child.listing
    ignored = child.scope is not None and child.scope.ignored
    listing.entries.pop(name, None)
    listing.folders.pop(name, None)
    if listing.uncovered.get(name) != HELD_OUT:
        listing.uncovered.pop(name, None)
    if child.linked_worktree:
        listing.uncovered[name] = LINKED_WORKTREE
    elif inner.ignores and not (inner.entries or inner.uncovered or inner.repository):
        listing.uncovered[name] = SELF_IGNORED
    elif any(node) or not ignored or keep.reach(child.path) is Reach.WHOLE:
        private = ignored and not (node.files or node.exceptions)
        listing.entries[name] = Entry(EntryKind.FOLDER, None, child.mode, private)
        listing.folders[name] = node
