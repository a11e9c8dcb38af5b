"""Reading and deleting files without ever passing through a symlink."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..model.config import MEGABYTE
from ..model.files import TOO_LARGE as TOO_LARGE
from ..model.files import Entry, EntryKind
from ..objects.listings import SYMLINK_MODE
from .stat_helper import STAMP_FIELDS

OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
GONE = frozenset({errno.ENOENT, errno.ENOTDIR, errno.ELOOP})
"""The errors that mean a path was deleted, or replaced by another kind of file."""

_OPEN_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_OUT_OF_RESOURCES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOMEM})
_SECOND = 1_000_000_000
LONGEST_TICK = 2 * _SECOND
"""The coarsest step of any disk's times."""


class UnreadableError(Exception):
    """A file exists but cannot be stored. The message says why, in a few words."""


def unreadable(error: OSError) -> str:
    """Why a path is left out. An error that is not the path's fault is raised again."""
    if error.errno in _OUT_OF_RESOURCES:
        raise error
    return f"cannot be read: {error.strerror}"


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in GONE:
            raise


@contextmanager
def opened(root: Path, folder: str) -> Iterator[int]:
    """Open a folder of the project without following symlinks, and yield its descriptor."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in filter(None, folder.split("/")):
            parent, descriptor = descriptor, os.open(name, OPEN_FOLDER, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def entered(parent: int | None, name: str) -> Iterator[int]:
    descriptor = os.open(name, OPEN_FOLDER, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def status_of(parent: int | None, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        return None


def stamp(status: os.stat_result) -> int:
    """A hash of a file's times, size and inode. Any change alters it, if the file had `settled`."""
    return hash(STAMP_FIELDS(status))


def settled(status: os.stat_result, now: int | None = None) -> bool:
    """Whether the file is old enough that another write would change its ctime."""
    return settles_at(status.st_ctime_ns) < (now or time.time_ns())


def settles_at(ctime: int) -> int:
    return ctime + (_SECOND // 20 if ctime % _SECOND else LONGEST_TICK)


def settled_stamp(path: Path, missing: int | None = None) -> int | None:
    """A path's `stamp`, or None if it has not `settled`, or `missing` if stat fails."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return missing
    return stamp(status) if settled(status) else None


def read_file(parent: int, name: str, status: os.stat_result, limit: int) -> bytes:
    """A file's bytes or a symlink's target."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(os.fsencode(name), dir_fd=parent)
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("a socket, pipe or device")
    if status.st_size <= limit:
        descriptor = os.open(name, _OPEN_FILE, dir_fd=parent)
        try:
            data = os.read(descriptor, status.st_size + 1)
            whole = len(data) == status.st_size  # one more byte was asked for, and did not come
            while not whole and len(data) <= limit and (more := os.read(descriptor, MEGABYTE)):
                data += more
        finally:
            os.close(descriptor)
        if len(data) <= limit:
            return data
    raise UnreadableError(f"{TOO_LARGE} {limit / MEGABYTE:.3g} MB")


def read_start(parent: int, name: str, size: int) -> bytes:
    descriptor = os.open(name, _OPEN_FILE, dir_fd=parent)
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def describe(status: os.stat_result, blob: str | None, private: bool) -> Entry:
    if stat.S_ISLNK(status.st_mode):
        return Entry(EntryKind.SYMLINK, blob, SYMLINK_MODE, private)
    kind = EntryKind.FILE if blob else EntryKind.FOLDER
    return Entry(kind, blob, stat.S_IMODE(status.st_mode), private)


def read_entry(parent: int, name: str, limit: int, save: Callable[[bytes], str]) -> Entry | None:
    """Read a path as a private entry, whether or not it is covered. None if it is missing."""
    status = status_of(parent, name)
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return describe(status, None, private=True)
    return describe(status, save(read_file(parent, name, status, limit)), private=True)


def remove(path: str | Path, parent: int | None = None) -> None:
    """Delete a file or a whole folder of ours, if it is there, even where it is read-only."""
    status = status_of(parent, name := str(path))
    if status is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(name, dir_fd=parent)
        return
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IRWXU, dir_fd=parent)
    with entered(parent, name) as inner:
        for child in os.listdir(inner):
            remove(child, inner)
    os.rmdir(name, dir_fd=parent)
