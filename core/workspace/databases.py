"""A SQLite or DuckDB database and its side files, which are valid only together.

Each replays whatever log it finds beside a database, so one from another moment destroys rows.
"""

import posixpath
import stat
from contextlib import suppress

from .access import read_start, stamp, status_of

SIDE_SUFFIXES = ("-wal", "-journal", "-shm", ".wal")
PARTIAL_DATABASE = "a database that cannot be restored whole, with its side files"

_WAL_HEADER_SIZE = 32


def main_file(path: str) -> str:
    """The database file that a side file belongs to. Any other path is returned unchanged."""
    if not path.endswith(SIDE_SUFFIXES):
        return path
    main = next(path.removesuffix(each) for each in SIDE_SUFFIXES if path.endswith(each))
    return main if posixpath.basename(main) else path


def database_files(main: str) -> list[str]:
    return [main, *(main + suffix for suffix in SIDE_SUFFIXES)]


def holds_data(path: str) -> bool:
    """False for `-shm` files: SQLite rebuilds them, and even a reader changes them."""
    return not path.endswith("-shm")


def has_header(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0") or start.startswith(b"DUCK", 8)


def is_database(main: str, start: bytes) -> bool:
    """Whether `main-wal` and the like belong to this file, given its first bytes.

    An encrypted or new database has no header, but `travel-journal` need not belong to `travel`.
    """
    return has_header(start) or bool(posixpath.splitext(main)[1])


def is_database_on_disk(folder: int, main: str) -> bool:
    return (start := first_bytes(folder, main)) is not None and is_database(main, start)


def first_bytes(folder: int, name: str) -> bytes | None:
    """A file's header bytes, or None if it is not a regular file."""
    status = status_of(folder, name)
    if not (status and stat.S_ISREG(status.st_mode)):
        return None
    with suppress(PermissionError, FileNotFoundError):
        return read_start(folder, name, _WAL_HEADER_SIZE)
    return b""


def write_marker(folder: int, main: str) -> object:
    """A value to compare before and after reading a database. If equal, the read is consistent.

    Until a write-ahead log starts over, under a new header, it holds all that was written to the
    database meanwhile.
    """
    if header := first_bytes(folder, f"{main}-wal"):
        return header
    found = (status_of(folder, name) for name in filter(holds_data, database_files(main)))
    return [status and stamp(status) for status in found]
