"""Reading the user's files, and the ways of holding one without copying it."""

import ctypes
import errno
import fcntl
import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..model.files import EntryKind
from ..model.guard_log import GuardedFile, Version
from ..workspace import access
from ..workspace.watcher import file_system

CHUNK = 64 << 10
DIGEST_SIZE = 20
NOT_COPIED = "it had not been copied yet"
SF_DATALESS = 0x40000000
"""The flag with which macOS marks a file whose bytes are only in the cloud."""

_READ = 16 * CHUNK
_SAMPLES, _SAMPLE_SIZE = 32, 4096
_FICLONE = 0x40049409


class Found(NamedTuple):
    """A path that may have changed."""

    status: os.stat_result | None
    """None if it is gone, or is `leaving` because it can no longer be seen."""
    stamp: int = 0
    leaving: bool = False
    """It is no longer guarded."""


def status_at(path: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def digest_of(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_SIZE]


def split_digests(digests: bytes) -> list[bytes]:
    return [digests[at : at + DIGEST_SIZE] for at in range(0, len(digests), DIGEST_SIZE)]


def stamp_of(status: os.stat_result, now: int) -> int:
    """A file's stamp, or 0 if it is so new that another write could leave that unchanged."""
    earliest = min(status.st_ctime_ns, status.st_mtime_ns)
    return access.stamp(status) if access.settles_at(earliest) < now else 0


def inode_of(status: os.stat_result) -> int:
    return hash(status.st_ino)  # some file systems' numbers do not fit SQLite's integers


def version_of(status: os.stat_result) -> Version:
    """What a stat says. The bytes are yet to be copied."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Version(EntryKind.FOLDER, mode, 0, 0)
    kind = EntryKind.SYMLINK if stat.S_ISLNK(status.st_mode) else EntryKind.FILE
    return Version(kind, mode, status.st_size, status.st_mtime_ns, lost=NOT_COPIED)


def is_untouched(file: GuardedFile, status: os.stat_result) -> bool:
    """As far as a stat can tell. The ctime is no guide, since a link changes it."""
    same_size = file.version.database or file.version.size == status.st_size
    return same_size and (file.inode, file.version.mtime_ns) == (
        inode_of(status),
        status.st_mtime_ns,
    )


def is_as_logged(file: GuardedFile, status: os.stat_result) -> bool:
    """Whether a new stamp would hide no change from the next scan."""
    return is_untouched(file, status) and file.version.mode == stat.S_IMODE(status.st_mode)


def opened_if_local(path: str | Path) -> AbstractContextManager[int]:
    """Reading a placeholder of iCloud Drive or Dropbox would download it."""
    if _flags_of(path) & SF_DATALESS:
        raise OSError(errno.EDEADLK, "it is only in the cloud")
    return opened(path)


def _flags_of(path: str | Path) -> int:
    return getattr(os.lstat(path), "st_flags", 0) if sys.platform == "darwin" else 0


@contextmanager
def opened(path: str | Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def chunks_of(descriptor: int, end: int, start: int = 0) -> Iterator[memoryview]:
    """Only the last is short. There are too few if the file has shrunk."""
    while start < end:
        wanted = min(_READ, end - start)
        data = os.pread(descriptor, wanted, start)
        while len(data) < wanted and (
            more := os.pread(descriptor, wanted - len(data), start + len(data))
        ):
            data += more
        yield from chunks_in(data)
        start = start + wanted if len(data) == wanted else end


def chunks_in(data: bytes) -> Iterator[memoryview]:
    view = memoryview(data)
    return (view[at : at + CHUNK] for at in range(0, len(view), CHUNK))


def sample_of(descriptor: int, size: int) -> bytes:
    """A digest of blocks spread over a file's first `size` bytes, to tell an append cheaply."""
    length = min(_SAMPLE_SIZE, size)
    starts = sorted({(size - length) * n // (_SAMPLES - 1) for n in range(_SAMPLES)})
    return digest_of(b"".join(os.pread(descriptor, length, start) for start in starts))


def reflink(descriptor: int, target: Path) -> bool:
    """Make a copy that shares the file's blocks, if the disk can."""
    if sys.platform == "darwin":
        clone = getattr(ctypes.CDLL(None), "fclonefileat", None)
        with access.entered(None, str(target.parent)) as folder:
            return bool(clone) and not clone(descriptor, folder, os.fsencode(target.name), 0)  # type: ignore[misc]
    else:
        copy = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.ioctl(copy, _FICLONE, descriptor)
        except OSError:
            target.unlink()
            return False
        finally:
            os.close(copy)
        return True


def may_hold_open(status: os.stat_result) -> bool:
    """NFS and FUSE only rename an open file that is deleted, so its folder could not be removed."""
    kind = file_system(status.st_dev) if sys.platform == "linux" else ""
    return not kind.startswith(("nfs", "fuse"))


def hard_link(path: str, status: os.stat_result, target: Path) -> bool:
    """False if the disk refuses, or the path no longer names the file that `status` describes."""
    with suppress(OSError):
        os.link(path, target)
        if os.path.samestat(status, os.lstat(target)):
            return True
        target.unlink()
    return False
