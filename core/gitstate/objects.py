"""turntree's own copy of a repository's objects: a bare repository of hard links, or of copies.

A linked file is the user's too, so it is never written, touched or given another mode.
"""

import errno
import logging
import os
import shutil
from collections.abc import Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..disk import TEMPORARY_PREFIX, replace_file, sync_descriptors
from ..workspace.access import settled_stamp
from .program import Git

BACKGROUND_BYTES = 32 << 20
"""A larger file is copied in the background, from a descriptor that outlasts its deletion."""
MOST_OPEN_FILES = 32
PACK_ATTEMPTS = 5

_CONFIGS = {
    "sha1": b"[core]\nrepositoryformatversion = 0\nbare = true\n",
    "sha256": b"[core]\nrepositoryformatversion = 1\nbare = true\n"
    b"[extensions]\nobjectformat = sha256\n",
}
HASHES = tuple(_CONFIGS)


def create_repository(path: Path, hash: str) -> None:
    for folder in ("objects/pack", "refs"):
        (path / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path / "config", _CONFIGS[hash])
    replace_file(path / "HEAD", b"ref: refs/heads/none\n")


class SavedObjects:
    def __init__(self, path: Path, hash: str, unsynced: set[str]) -> None:
        self.path, self.hash, self.git = path, hash, Git.isolated(path)
        self.objects = path / "objects"
        self._unsynced = unsynced
        self._listed: dict[Path, int | None] = {}
        """The stamp of each of the user's folders of loose objects, when it was last taken."""
        self._copier = ThreadPoolExecutor(1)
        self._copies: dict[str, Future[None]] = {}

    @property
    def copying(self) -> bool:
        return not all(copy.done() for copy in list(self._copies.values()))

    def prepare(self) -> None:
        if not ((self.path / "HEAD").exists() and (self.objects / "pack").exists()):
            create_repository(self.path, self.hash)
            self._unsynced.update(str(self.path / name) for name in ("HEAD", "config", ""))
            self.forget()

    def forget(self) -> None:
        self._listed.clear()

    def take(self, source: Path) -> None:
        """Hold every object that the user's repository has now, its alternates' too."""
        self.prepare()
        for folder in with_alternates(source):
            # Loose objects first: `git gc` writes a pack before it deletes what went into it.
            for name in names_in(folder):
                if len(name) == 2:
                    self._take_loose(folder / name)
            for _ in range(PACK_ATTEMPTS):
                if self._take_packs(folder / "pack"):
                    break

    def wait(self) -> None:
        """Wait for the copies in the background. One that failed raises, until `check_copies`."""
        for copy in futures.wait(list(self._copies.values())).done:
            copy.result()

    def check_copies(self) -> None:
        """Forget the copies that have ended. If one failed this raises, so as to take it again."""
        ended = {name: copy for name, copy in list(self._copies.items()) if copy.done()}
        for name in ended:
            self._copies.pop(name, None)
        for copy in ended.values():
            copy.result()

    def _take_loose(self, folder: Path) -> None:
        stamp = settled_stamp(folder)
        if stamp is None or stamp != self._listed.get(folder):
            own = self.objects / folder.name
            own.mkdir(mode=0o700, exist_ok=True)
            held = _inodes_in(own)
            for name, inode in _inodes_in(folder).items():
                if len(name) in (38, 62) and held.get(name) != inode:
                    self._take_object(f"{folder}/{name}", f"{own}/{name}", name in held)
            self._listed[folder] = stamp

    def _take_object(self, source: str, target: str, is_held: bool) -> None:
        if is_held:
            if os.path.getsize(target):
                return
            os.unlink(target)  # a power cut emptied it, and the user has repaired theirs
        self._take_file(source, target)

    def _take_packs(self, folder: Path) -> bool:
        """False if a pack went meanwhile, so that its objects are now in another."""
        own, whole = self.objects / "pack", True
        held = set(names_in(own))
        for pack in packs_in(folder):
            for name in (f"{pack}.pack", f"{pack}.idx"):  # git ignores a pack without its index
                if name not in held:
                    whole &= self._take_file(f"{folder}/{name}", f"{own}/{name}")
        return whole

    def _take_file(self, source: str, target: str) -> bool:
        if (copy := self._copies.get(target)) and not copy.done():
            return True
        try:
            try:
                os.link(source, target)
            except FileExistsError:
                pass
            except OSError:  # another file system, or another user's file
                self._copy(open(source, "rb"), target)  # noqa: SIM115
        except FileNotFoundError:
            return False
        self._unsynced.add(os.path.dirname(target))
        return True

    def _copy(self, source: BinaryIO, target: str) -> None:
        waiting = sum(not copy.done() for copy in list(self._copies.values()))
        is_large = (size := os.fstat(source.fileno()).st_size) > BACKGROUND_BYTES
        if is_large and shutil.disk_usage(self.path).free < size + BACKGROUND_BYTES:
            source.close()  # or each look would fill the disk again
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self.path)
        if is_large and waiting < MOST_OPEN_FILES:
            self._copies[target] = self._copier.submit(self._copy_large, source, target)
        else:
            _copy_file(source, target, durable=False)
            self._unsynced.add(target)

    def _copy_large(self, source: BinaryIO, target: str) -> None:
        try:
            _copy_file(source, target, durable=True)
        except OSError as error:
            logging.error("Cannot copy %s: %s", source.name, error)
            self.forget()
            raise


def _copy_file(source: BinaryIO, target: str, durable: bool) -> None:
    temporary = os.path.join(os.path.dirname(target), TEMPORARY_PREFIX + os.urandom(8).hex())
    try:
        with source, open(temporary, "xb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
            if durable:
                copy.flush()
                sync_descriptors([copy.fileno()])
        os.rename(temporary, target)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _inodes_in(folder: Path) -> dict[str, int]:
    try:
        return {entry.name: entry.inode() for entry in os.scandir(folder)}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def packs_in(folder: Path) -> list[str]:
    """The names of the whole packs, without their suffixes."""
    names = set(names_in(folder))
    indexed = (name.removesuffix(".idx") for name in names if name.endswith(".idx"))
    return [name for name in indexed if f"{name}.pack" in names and not name.startswith(".")]


def with_alternates(objects: Path, depth: int = 5) -> Iterator[Path]:
    yield objects
    if depth and (listed := objects / "info" / "alternates").is_file():
        for line in os.fsdecode(listed.read_bytes()).split("\n"):
            if line and not line.startswith("#"):
                yield from with_alternates(objects / line, depth - 1)
