"""A project's bare git repository. One process writes to it; any number may read."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pygit2

from ..errors import StoreError
from ..stages import reach
from .disk import TEMPORARY_PREFIX, replace_file, store_errors, sync, sync_all
from .refs import Refs

TREE_MODE = b"40000"
LINKED_PACK_PREFIX = "pack-linked-"

_BLOCK = 4096
_STORED_PLAIN = 1 << 20
_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_TREE_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_SHA1_PACK = re.compile(r"pack-([0-9a-f]{40})\.idx")
_NO_CONVERSION = "* -text -eol -crlf -filter -ident -working-tree-encoding"
_ATTRIBUTES = f"{_NO_CONVERSION} -export-ignore -export-subst\n"

# The defaults would let a long-lived daemon keep gigabytes mapped and cached.
pygit2.settings.cache_max_size(16 << 20)
pygit2.settings.mwindow_size = 8 << 20
pygit2.settings.mwindow_mapped_limit = 32 << 20


def object_id(kind: str, data: bytes) -> str:
    digest = hashlib.sha1(f"{kind} {len(data)}\0".encode(), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


class Lease:
    """Keeps snapshots that no ref holds through a repack, for as long as it is referred to."""

    def __init__(self, snapshots: tuple[str, ...]) -> None:
        self.snapshots = snapshots


class ObjectStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.refs = Refs(path)
        self.lock = threading.RLock()
        """Hold it from writing objects until they are held or leased. A repack deletes under it."""
        self.wanted: set[str] | None = None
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
                _initialise(path)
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
        """Say whose store this is, in git's own place for that."""
        with store_errors("write to the store"):
            replace_file(self.path / "description", os.fsencode(f"{root}\n"))

    def has(self, identifier: str) -> bool:
        try:
            return self._odb.exists(identifier)
        except (pygit2.GitError, OSError, ValueError) as error:
            raise _damaged(identifier) from error

    def read(self, identifier: str) -> tuple[str, bytes]:
        """An object's kind and bytes, checked against its id."""
        if loose := self._read_loose(identifier):
            return loose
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

    def tree_entry(self, identifier: str, name: bytes) -> tuple[bytes, str] | None:
        """One entry's mode and id."""
        entries = (entry for entry in self.read_tree(identifier) if entry[1] == name)
        return next(((mode, raw.hex()) for mode, _, raw in entries), None)

    def blob_size(self, identifier: str) -> int:
        return self._header(identifier)[1]

    def kind(self, identifier: str) -> str:
        return self._header(identifier)[0]

    def write_blob(self, data: bytes) -> str:
        return self.write("blob", data)

    def secure_blob(self, data: bytes) -> str:
        """Write a blob and read it back, replacing a damaged copy. For bytes about to be lost."""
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

    def write(self, kind: str, data: bytes) -> str:
        identifier = object_id(kind, data)
        with self.lock:
            if self.wanted is not None:
                self.wanted.add(identifier)
            if not self.has(identifier):
                self.write_loose(identifier, kind, data)
        return identifier

    def write_loose(self, identifier: str, kind: str, data: bytes) -> None:
        # libgit2's writer would touch a hard-linked pack, which is the user's file too, and
        # would keep the interpreter's lock while it compresses.
        # Compressing would be half of a step's work, so only large files do not wait for a repack.
        deflate = zlib.compressobj(1 if kind == "blob" and len(data) > _STORED_PLAIN else 0)
        header = deflate.compress(f"{kind} {len(data)}\0".encode())
        packed = header + deflate.compress(data) + deflate.flush()
        file = self.loose_file(identifier)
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

        A link outlives the user's `git gc`, as an alternate would not. Where one cannot be made,
        as across file systems, the objects are simply written.
        """
        with self.lock, suppress(OSError):
            for name in os.listdir(objects / "pack"):
                if match := _SHA1_PACK.fullmatch(name):
                    for suffix in ("pack", "idx"):
                        link = f"{self._objects}/pack/{LINKED_PACK_PREFIX}{match[1]}.{suffix}"
                        with suppress(FileExistsError):
                            os.link(objects / "pack" / f"pack-{match[1]}.{suffix}", link)
                        self._unflushed.add(link)

    def has_linked_packs(self) -> bool:
        """Whether the store still holds the user's history, which a repack drops."""
        return any((self.path / "objects" / "pack").glob(f"{LINKED_PACK_PREFIX}*"))

    def hold(self, name: str, snapshot: str, message: str) -> None:
        """Point `refs/<name>` at a parentless commit of the snapshot."""
        signature = f"turntree <turntree@localhost> {int(time.time())} +0000"
        text = f"tree {snapshot}\nauthor {signature}\ncommitter {signature}\n\n{message}\n"
        with self.lock, store_errors("write to the store"):
            if not self.has(snapshot):
                raise _damaged(snapshot)
            commit = self.write("commit", text.replace("\0", "").encode(errors="replace"))
            reach("store.commit")
            self.refs.write(name, commit)
            self._unflushed.add(self.refs.file(name))

    def release(self, *names: str) -> None:
        with self.lock, store_errors("write to the store"):
            self.refs.delete(names)

    def held(self) -> dict[str, str]:
        """The snapshot under each ref's name. A ref whose commit is lost holds nothing."""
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
            if self.wanted is not None:
                self.wanted.update(snapshots)
            return self.share(*snapshots)

    def share(self, *snapshots: str) -> Lease:
        """Lease what a ref or another lease is keeping now. It never waits for `lock`."""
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
        """Bytes on disk. A pack still shared with the user's repository takes none."""
        total = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(FileNotFoundError):
                    status = os.lstat(os.path.join(folder, name))
                    if status.st_nlink == 1 or not name.startswith(LINKED_PACK_PREFIX):
                        total += status.st_blocks * 512
        return total

    def repack(
        self, also_keep: Iterable[str] = (), stop: threading.Event | None = None, nice: int = 0
    ) -> None:
        """Keep only what refs, leases and `also_keep` need. Other threads may go on writing."""
        from .packing import Pace, repack

        repack(self, also_keep, Pace(stop or threading.Event(), nice))

    def verify(self, snapshot: str, sound: set[str] | None = None) -> list[str]:
        """The paths whose objects are missing, with `.` for the whole snapshot.

        Pass one `sound` set to many calls, and trees that they share are checked once.
        """
        sound = set() if sound is None else sound

        def missing(tree: str, path: str) -> list[str]:
            if tree in sound:
                return []
            try:
                entries = self.read_tree(tree)
            except StoreError:
                return [path]
            lost = []
            for mode, name, raw in entries:
                if mode == TREE_MODE:
                    lost += missing(raw.hex(), f"{path}/{os.fsdecode(name)}")
                elif not self.has(raw.hex()):
                    lost.append(f"{path}/{os.fsdecode(name)}")
            if not lost:
                sound.add(tree)
            return lost

        # The first name on each path is that of a part of the snapshot, such as `files`.
        return sorted({path[1:].partition("/")[2] or "." for path in missing(snapshot, "")})

    def _read_loose(self, identifier: str) -> tuple[str, bytes] | None:
        # libgit2 never returns from reading a truncated one.
        try:
            with open(self.loose_file(identifier), "rb") as file:
                header, _, data = zlib.decompress(file.read()).partition(b"\0")
            kind = header.partition(b" ")[0].decode()
        except FileNotFoundError:
            return None
        except (OSError, ValueError, zlib.error) as error:
            raise _damaged(identifier) from error
        if object_id(kind, data) != identifier:
            raise _damaged(identifier)
        return kind, data

    def _header(self, identifier: str) -> tuple[str, int]:
        with (
            suppress(OSError, ValueError, zlib.error),
            open(self.loose_file(identifier), "rb") as f,
        ):
            header = zlib.decompressobj().decompress(f.read(1024), 32)
            name, length = header[: header.index(b"\0")].decode().split()
            return name, int(length)
        if loose := self._read_loose(identifier):
            return loose[0], len(loose[1])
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
        """Take over what an earlier writer left unflushed, and drop what a power cut tore.

        A torn object would otherwise pass for stored. HEAD's time is that of the last flush.
        """
        flushed = (self.path / "HEAD").stat().st_mtime - 2  # File times can be this coarse.
        for identifier in self.loose_objects():
            file = self.loose_file(identifier)
            if os.stat(file).st_mtime >= flushed:
                try:
                    zlib.decompress(Path(file).read_bytes())
                    self._unflushed.add(file)
                except zlib.error:
                    os.unlink(file)


def _initialise(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX, dir=path.parent))
    try:
        repository = pygit2.init_repository(draft, bare=True, initial_head="main")
        repository.config["gc.auto"] = 0
        (draft / "info").mkdir(exist_ok=True)
        (draft / "info" / "attributes").write_text(_ATTRIBUTES)
        draft.chmod(0o700)
        sync_all([draft, *draft.rglob("*")])
        draft.rename(path)
        sync(path.parent)
    except pygit2.GitError as error:
        raise OSError(str(error)) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _damaged(identifier: str) -> StoreError:
    return StoreError(
        f"Object {identifier[:12]} is missing from the store, or damaged.", "Run `turntree doctor`."
    )
