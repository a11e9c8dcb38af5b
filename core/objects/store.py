"""A project's bare git repository. One process writes to it; any number may read."""

import fcntl
import hashlib
import os
import re
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pygit2

from ..disk import TEMPORARY_PREFIX, replace_file, store_errors, sync_all
from ..model.errors import StoreError
from ..stages import reach
from . import loose, packing, repository
from .refs import Refs

TREE_MODE = b"40000"
IDENTITY = "turntree <turntree@localhost>"

_BLOCK = 4096
_DELETIONS_PER_TURN = 200
_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_TREE_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)

# The defaults would let a long-lived daemon keep gigabytes mapped and cached.
pygit2.settings.cache_max_size(16 << 20)
pygit2.settings.mwindow_size = 8 << 20
pygit2.settings.mwindow_mapped_limit = 32 << 20


def object_id(kind: str, data: bytes) -> str:
    digest = hashlib.sha1(f"{kind} {len(data)}\0".encode(), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


class Lease:
    """Protects snapshots that have no ref from a repack, until this object is garbage collected."""

    def __init__(self, snapshots: tuple[str, ...]) -> None:
        self.snapshots = snapshots


class ObjectStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.refs = Refs(path)
        self.lock = threading.RLock()
        """Keep this lock until new objects have a ref or a lease. A repack takes it to delete."""
        self._wanted: set[str] | None = None
        """During a repack, every object written, held or leased since it began."""
        self.bytes_written = 0
        """About how much disk the loose objects written through this instance took."""
        self._objects = f"{path}/objects"
        self._leases: weakref.WeakSet[Lease] = weakref.WeakSet()
        self._leasing = threading.Lock()
        self._unflushed: set[str] = set()
        self._flushing = threading.Lock()
        self.reopen()

    @classmethod
    def create(cls, path: Path) -> "ObjectStore":
        """Open the store as its writer, making it if need be."""
        with store_errors("open the store"):
            if not (path / "HEAD").exists():
                repository.initialise(path)
            (path / "objects" / "pack").mkdir(parents=True, exist_ok=True)
            store = cls(path)
            store._check_unflushed()
        return store

    def reopen(self) -> None:
        """Forget the packs seen so far, which libgit2 would go on trusting once deleted."""
        if not os.path.isdir(self._objects):
            raise StoreError(f"The store {self.path} is missing.", "Run `turntree doctor`.")
        self._odb = pygit2.Odb(self._objects)

    def describe(self, root: Path) -> None:
        """Write the project's path to git's `description` file."""
        with store_errors("write to the store"):
            replace_file(self.path / "description", os.fsencode(f"{root}\n"))

    def has(self, identifier: str) -> bool:
        try:
            return self._odb.exists(identifier)
        except (pygit2.GitError, OSError, ValueError) as error:
            raise _damaged(identifier) from error

    def read(self, identifier: str) -> tuple[str, bytes]:
        """An object's kind and bytes, checked against its id."""
        if found := self._read_loose(identifier):
            return found
        try:
            try:
                kind, data = self._odb.read(identifier)
            except (KeyError, pygit2.GitError, OSError):
                self.reopen()  # The writer may have repacked.
                kind, data = self._odb.read(identifier)
        except (KeyError, pygit2.GitError, OSError, ValueError) as error:
            raise _damaged(identifier) from error
        return _KINDS[kind], data

    def read_blob(self, identifier: str) -> bytes:
        return self._read_as("blob", identifier)

    def read_tree(self, identifier: str) -> list[tuple[bytes, bytes, bytes]]:
        """Each entry's mode, name and raw id."""
        return _TREE_ENTRY.findall(self._read_as("tree", identifier))

    def tree_entry(self, identifier: str, *names: bytes) -> tuple[bytes, str] | None:
        """The mode and id of the entry that a path of names leads to."""
        found: tuple[bytes, str] | None = TREE_MODE, identifier
        for name in names:
            rows = self.read_tree(found[1]) if found and found[0] == TREE_MODE else []
            found = next(((mode, raw.hex()) for mode, each, raw in rows if each == name), None)
        return found

    def blob_size(self, identifier: str) -> int:
        return self._header(identifier)[1]

    def kind(self, identifier: str) -> str:
        return self._header(identifier)[0]

    def write_blob(self, data: bytes) -> str:
        return self.write("blob", data)

    def secure_blob(self, data: bytes) -> str:
        """Write and verify a blob, replacing a damaged copy. Use before deleting the original."""
        identifier = self.write_blob(data)
        try:
            self.read(identifier)
        except StoreError:
            self.write_loose(identifier, "blob", data)
            self.read(identifier)
        return identifier

    def write_tree(self, entries: Iterable[tuple[bytes, bytes, bytes]]) -> str:
        """Store a tree from each entry's mode, name and raw id, in any order."""
        rows = {
            name + b"/" if mode == TREE_MODE else name: b"".join((mode, b" ", name, b"\0", raw))
            for mode, name, raw in entries
        }
        return self.write("tree", b"".join([rows[key] for key in sorted(rows)]))

    def write_commit(self, tree: str, message: str, parents: Iterable[str] = ()) -> str:
        signature = f"{IDENTITY} {int(time.time())} +0000"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {signature}", f"committer {signature}", "", message, ""]
        return self.write("commit", "\n".join(lines).replace("\0", "").encode(errors="replace"))

    def write(self, kind: str, data: bytes) -> str:
        identifier = object_id(kind, data)
        with self.lock:
            if self._wanted is not None:
                self._wanted.add(identifier)
            if not self.has(identifier):
                self.write_loose(identifier, kind, data)
        return identifier

    def write_loose(self, identifier: str, kind: str, data: bytes) -> None:
        file, packed = self.loose_file(identifier), loose.encode(kind, data)
        with store_errors("write to the store"):
            reach("store.object")
            replace_file(file, packed, scratch=self.path)
        self.bytes_written += max(len(packed), _BLOCK)
        self._unflushed.add(file)

    def loose_file(self, identifier: str) -> str:
        return f"{self._objects}/{identifier[:2]}/{identifier[2:]}"

    def loose_objects(self) -> Iterator[str]:
        for prefix in os.listdir(self._objects):
            if len(prefix) == 2:
                names = os.listdir(f"{self._objects}/{prefix}")
                yield from (prefix + name for name in names if len(name) == 38)

    def link_packs(self, objects: Path) -> None:
        """Share another repository's packs by hard link, so that what they hold needs no writing.

        Where a link cannot be made, as across file systems, the objects are simply written.
        """
        with self.lock, suppress(OSError):
            for link in repository.link_packs(objects, self.path):
                self._unflushed.add(link)

    def hold(self, name: str, snapshot: str, message: str) -> None:
        """Point `refs/<name>` at a parentless commit of the snapshot."""
        with self.lock, store_errors("write to the store"):
            if not self.has(snapshot):
                raise _damaged(snapshot)
            commit = self.write_commit(snapshot, message)
            reach("store.commit")
            self.refs.write(name, commit)
            self._unflushed.add(self.refs.file(name))

    def release(self, *names: str) -> None:
        with self.lock, store_errors("write to the store"):
            self.refs.delete(names)

    def held(self) -> dict[str, str]:
        """Map each ref's name to its snapshot. Refs whose commit is missing are omitted."""
        with store_errors("read the store"):
            refs = self.refs.read()
        return {name: self.tree_of(commit) for name, commit in refs.items() if self.has(commit)}

    def snapshot_of(self, name: str) -> str | None:
        with store_errors("read the store"):
            commit = self.refs.read().get(name)
        return self.tree_of(commit) if commit and self.has(commit) else None

    def tree_of(self, commit: str) -> str:
        return self._read_as("commit", commit)[len("tree ") :][:40].decode()

    def lease(self, *snapshots: str) -> Lease:
        with self.lock:
            if self._wanted is not None:
                self._wanted.update(snapshots)
            return self.share(*snapshots)

    def share(self, *snapshots: str) -> Lease:
        """Lease snapshots that already have a ref or a lease. This never waits for `lock`."""
        lease = Lease(snapshots)
        with self._leasing:
            self._leases.add(lease)
        return lease

    def leased(self) -> set[str]:
        with self.lock, self._leasing:
            return {snapshot for lease in self._leases for snapshot in lease.snapshots}

    def flush(self) -> None:
        """Make all that has been written so far durable. Other threads may go on writing."""
        with self._flushing, store_errors("flush the store"):
            began = time.time_ns()
            files = self._unflushed.copy()
            if not files:
                return
            self._unflushed.difference_update(files)
            folders = {os.path.dirname(file) for file in files}
            try:
                reach("store.flush")
                sync_all(files | folders | {os.path.dirname(folder) for folder in folders})
                os.utime(self.path / "HEAD", ns=(began, began))
            except OSError:
                self._unflushed.update(files)
                raise

    def size(self) -> int:
        return repository.disk_size(self.path)

    def repack(self, stop: threading.Event | None = None, nice: int = 0) -> None:
        """Keep only what refs and leases need. Other threads may go on writing.

        The slow phase, which `stop` abandons, writes one new pack of all that is needed and takes
        no lock. The short phase holds `lock`: it rescues whatever came to be wanted meanwhile, and
        only then deletes. Nothing is deleted until its replacement is durable, so a crash leaves
        only spare copies.
        """
        with store_errors("repack the store"), open(self.path / "repack.flock", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            with self.lock:
                packing.remove_leftovers(self.path)
                self._wanted = set()
            try:
                with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=self.path) as draft:
                    self._replace_objects(Path(draft), stop or threading.Event(), nice)
            finally:
                with self.lock:
                    self._wanted = None
                    self.reopen()
                    packing.remove_leftovers(self.path)

    def _replace_objects(self, draft: Path, stop: threading.Event, nice: int) -> None:
        packs = self.path / "objects" / "pack"
        old_packs = set(os.listdir(packs))
        old_loose = list(self.loose_objects())
        needed = {*self.refs.read().values(), *self.leased()}
        (draft / "pack").mkdir()
        reach("repack.started")
        packing.write_pack(self.path, sorted(filter(self.has, needed)), draft / "pack", stop, nice)
        new_pack = sorted((draft / "pack").iterdir(), key=lambda file: file.suffix == ".idx")
        sync_all(new_pack)
        reach("repack.packed")
        packed = pygit2.Odb(str(draft))
        rescued: set[str] = set()
        with self.lock:
            self._rescue(packed, rescued)
            packing.install(new_pack, old_packs, packs, draft)
            self.reopen()
        for start in range(0, len(old_loose), _DELETIONS_PER_TURN):
            with self.lock:
                self._rescue(packed, rescued)
                for identifier in old_loose[start : start + _DELETIONS_PER_TURN]:
                    if identifier not in rescued:
                        os.unlink(self.loose_file(identifier))
                self.reopen()
            reach("repack.pruning")
        with self.lock:
            self.refs.pack()
        reach("repack.finished")

    def _rescue(self, packed: pygit2.Odb, rescued: set[str]) -> None:
        """Give a durable loose copy to each newly wanted object that the new pack lacks."""
        assert self._wanted is not None
        waiting, self._wanted = self._wanted, set()
        copied = False
        while waiting:
            identifier = waiting.pop()
            if identifier in rescued or packed.exists(identifier):
                continue
            rescued.add(identifier)
            kind = self.kind(identifier)
            if not os.path.exists(self.loose_file(identifier)):
                self.write_loose(identifier, *self.read(identifier))
                copied = True
            if kind == "tree":
                waiting.update(raw.hex() for _, _, raw in self.read_tree(identifier))
            elif kind == "commit":
                waiting.add(self.tree_of(identifier))
        if copied:
            self.flush()

    def _read_loose(self, identifier: str) -> tuple[str, bytes] | None:
        try:
            kind, data = loose.read(self.loose_file(identifier))
        except FileNotFoundError:
            return None
        except loose.DAMAGE as error:
            raise _damaged(identifier) from error
        if object_id(kind, data) != identifier:
            raise _damaged(identifier)
        return kind, data

    def _header(self, identifier: str) -> tuple[str, int]:
        with suppress(*loose.DAMAGE):
            return loose.header(self.loose_file(identifier))
        if found := self._read_loose(identifier):
            return found[0], len(found[1])
        try:
            kind, size = self._odb.read_header(identifier)
        except (KeyError, pygit2.GitError, OSError, ValueError):
            name, data = self.read(identifier)
            return name, len(data)
        return _KINDS[kind], size

    def _read_as(self, expected: str, identifier: str) -> bytes:
        kind, data = self.read(identifier)
        if kind != expected:
            raise _damaged(identifier)
        return data

    def _check_unflushed(self) -> None:
        """Queue an earlier writer's unflushed objects for flushing, and delete corrupt ones.

        A power cut can leave an object half written. HEAD's mtime is the time of the last flush.
        """
        flushed = (self.path / "HEAD").stat().st_mtime - 2  # File times can be this coarse.
        for identifier in self.loose_objects():
            file = self.loose_file(identifier)
            if os.stat(file).st_mtime >= flushed:
                try:
                    loose.read(file)
                    self._unflushed.add(file)
                except loose.TORN:
                    os.unlink(file)


def _damaged(identifier: str) -> StoreError:
    return StoreError(
        f"Object {identifier[:12]} is missing from the store, or damaged.", "Run `turntree doctor`."
    )
