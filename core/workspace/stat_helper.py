"""Comparing files with what is known of them. A large folder shares that among helper processes.

A helper runs this file as `python -I -S stat_helper.py`, so it imports nothing of turntree's. It
keeps no state, and exits when its input closes, as it does when the daemon dies.
"""

import marshal
import os
import stat
import sys
from functools import partial
from operator import attrgetter

STAMP_FIELDS = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_dev")
_LOW_32_BITS = 0xFFFFFFFF
_TYPE_AND_READING, _READABLE_FILE = 0o170444, stat.S_IFREG | 0o444

Job = tuple[bytes, bytes, bytes]
"""A folder's path, its files' names joined by NUL, and their stamps as 64-bit integers."""
Answer = tuple[int | None, list[bytes]]
"""The folder's own stamp, or None after an error, and the names that may have changed."""
Confirmed = tuple[list[int], list[int]]
"""Each file's stamp and permission bits. The bits are 0 unless it is readable and unchanged."""


def compare(root: bytes, jobs: list[Job]) -> list[Answer]:
    return [_compare_folder(root, *job) for job in jobs]


def confirm(root: bytes, jobs: list[Job]) -> list[Confirmed]:
    """Compare with git's index. A job's stamps hash a ctime, mtime, size and 32-bit inode."""
    return [_confirm_folder(root, *job) for job in jobs]


def _compare_folder(root: bytes, path: bytes, joined: bytes, packed: bytes) -> Answer:
    names = joined.split(b"\0") if joined else []
    try:
        folder = _open(root, path)
        try:
            own = hash(STAMP_FIELDS(os.fstat(folder)))
            found = list(map(hash, map(STAMP_FIELDS, map(partial(os.lstat, dir_fd=folder), names))))
        finally:
            os.close(folder)
    except OSError:
        return None, names  # the caller examines them one by one, and handles the error
    known = memoryview(packed).cast("q").tolist()
    if found == known:
        return own, []
    return own, [name for name, old, new in zip(names, known, found, strict=True) if old != new]


def _confirm_folder(root: bytes, path: bytes, joined: bytes, packed: bytes) -> Confirmed:
    names = joined.split(b"\0")
    stamps, modes = [0] * len(names), [0] * len(names)
    try:
        folder = _open(root, path)
    except OSError:
        return stamps, modes  # the caller examines them one by one, and handles the error
    for at, known in enumerate(memoryview(packed).cast("q")):
        try:
            status = os.lstat(names[at], dir_fd=folder)
        except OSError:
            continue
        fields, mode = STAMP_FIELDS(status), status.st_mode
        same = hash((fields[0], fields[1], fields[2], fields[3] & _LOW_32_BITS)) == known
        if same and (mode & _TYPE_AND_READING == _READABLE_FILE or _is_readable_file(status)):
            stamps[at], modes[at] = hash(fields), mode & 0o7777
    os.close(folder)
    return stamps, modes


def _is_readable_file(status: os.stat_result) -> bool:
    needed = 0o400 if status.st_uid == os.geteuid() else 0o044
    return stat.S_ISREG(status.st_mode) and status.st_mode & needed == needed


def _open(root: bytes, path: bytes) -> int:
    return os.open(b"%s/%s" % (root, path), os.O_RDONLY | os.O_DIRECTORY)


def _serve() -> None:
    # Each message is marshalled twice, so that it is read from the pipe in one piece.
    while True:
        task, root, jobs = marshal.loads(marshal.load(sys.stdin.buffer))
        answers = globals()[task](root, jobs)
        marshal.dump(marshal.dumps(answers), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _serve()
    except (EOFError, BrokenPipeError):
        os._exit(0)  # the daemon has gone
