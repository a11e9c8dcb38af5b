"""Comparing known files with their stamps. A large folder shares that among helper processes.

A helper runs this file as `python -I -S stat_helper.py`, so it imports nothing of turntree's. It
keeps no state, and exits when its input closes, as it does when the daemon dies.
"""

import marshal
import os
import sys
from functools import partial
from operator import attrgetter

STAMP_FIELDS = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_dev")

Job = tuple[bytes, bytes, bytes]
"""A folder's path, its files' names joined by NUL, and their stamps as 64-bit integers."""
Answer = tuple[int | None, list[bytes]]
"""The folder's own stamp, or None after an error, and the names that may have changed."""


def compare(root: bytes, jobs: list[Job]) -> list[Answer]:
    return [_compare_folder(root, *job) for job in jobs]


def _compare_folder(root: bytes, path: bytes, joined: bytes, packed: bytes) -> Answer:
    names = joined.split(b"\0") if joined else []
    try:
        folder = os.open(b"%s/%s" % (root, path), os.O_RDONLY | os.O_DIRECTORY)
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


def _serve() -> None:
    # Each message is marshalled twice, so that it is read from the pipe in one piece.
    while True:
        answers = compare(*marshal.loads(marshal.load(sys.stdin.buffer)))
        marshal.dump(marshal.dumps(answers), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _serve()
    except (EOFError, BrokenPipeError):
        os._exit(0)  # the daemon has gone
