"""Writing files so that a crash leaves the old bytes or the new ones."""

import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Lock

from .model.errors import StoreError

AnyPath = str | os.PathLike[str]

TEMPORARY_PREFIX = "tmp_"
MANY_FILES = 1000 if sys.platform == "linux" else sys.maxsize
"""Above this many files, one `os.sync` is faster than an fsync for each. Only Linux's waits."""

_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY, errno.ENODEV)


def replace_file(
    path: AnyPath, data: bytes, *, durable: bool = False, scratch: AnyPath | None = None
) -> None:
    """Atomically write an owner-only file. The temporary file goes in `scratch`, or beside it."""
    folder = os.path.dirname(path)
    temporary = os.path.join(scratch or folder, TEMPORARY_PREFIX + os.urandom(8).hex())
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                sync_descriptors([file.fileno()])
        try:
            os.replace(temporary, path)
        except FileNotFoundError:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            os.replace(temporary, path)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise
    if durable:
        sync(folder)


def sync(path: AnyPath) -> None:
    """Make a file or folder durable. A missing path is ignored."""
    sync_descriptors(_opened([path]))


def sync_all(paths: Iterable[AnyPath]) -> None:
    """Sync paths in parallel, so that the file system can batch the commits."""
    waiting = list(paths)
    workers = min(16, len(waiting))
    if len(waiting) > MANY_FILES:
        os.sync()
    elif workers:
        shares = [_opened(waiting[start::workers]) for start in range(workers)]
        with _flushing_drives() as fsync, ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda share: list(map(fsync, share)), shares))


def sync_descriptors(descriptors: Iterable[int]) -> None:
    """Make these durable, and with them whatever had an fsync earlier on the same drives."""
    with _flushing_drives() as fsync:
        for descriptor in descriptors:
            fsync(descriptor)


@contextmanager
def _flushing_drives() -> Iterator[Callable[[int], None]]:
    """Give an fsync. On macOS that only reaches the drive's cache, so flush each drive at the end.

    One F_FULLFSYNC covers all earlier fsyncs on its drive, and takes as long as hundreds of them.
    """
    if (full_fsync := getattr(fcntl, "F_FULLFSYNC", None)) is None:
        yield os.fsync
        return
    drives: dict[int, int] = {}
    lock = Lock()

    def fsync(descriptor: int) -> None:
        os.fsync(descriptor)
        with lock:
            if (device := os.fstat(descriptor).st_dev) not in drives:
                drives[device] = os.dup(descriptor)

    try:
        yield fsync
        for descriptor in drives.values():
            try:
                fcntl.fcntl(descriptor, full_fsync)
            except OSError as error:
                if error.errno not in _UNSUPPORTED:  # On a network share, fsync is all there is.
                    raise
    finally:
        for descriptor in drives.values():
            os.close(descriptor)


def _opened(paths: Iterable[AnyPath]) -> Iterator[int]:
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            yield descriptor
        finally:
            os.close(descriptor)


@contextmanager
def store_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot {action}: {error.strerror or error}.",
            "Check that turntree's data folder is writable and its disk has room.",
        ) from error
