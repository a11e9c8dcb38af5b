"""Writing files so that a crash leaves the old bytes or the new ones."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from .model.errors import StoreError

AnyPath = str | os.PathLike[str]

TEMPORARY_PREFIX = "tmp_"
MANY_FILES = 1000
"""Above this many files, one `os.sync` is faster than an fsync for each."""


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
                os.fsync(file.fileno())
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
    """Call fsync on a file or folder. A missing path is ignored."""
    with suppress(FileNotFoundError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_all(paths: Iterable[AnyPath]) -> None:
    """Sync paths in parallel, so that the file system can batch the commits."""
    waiting = list(paths)
    workers = min(16, len(waiting))
    if len(waiting) > MANY_FILES:
        os.sync()
    elif workers:
        with ThreadPoolExecutor(workers) as pool:
            shares = [waiting[start::workers] for start in range(workers)]
            list(pool.map(lambda share: list(map(sync, share)), shares))


@contextmanager
def store_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot {action}: {error.strerror or error}.",
            "Check that turntree's data folder is writable and its disk has room.",
        ) from error
