"""Folders that hold one database in many files, such as PostgreSQL's or LevelDB's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from ..storage.snapshots import join
from .contents import Contents
from .obstacles import in_use
from .open_files import describe_process

_MARKERS = (
    {"PG_VERSION", "global"},
    {"ibdata1"},  # MySQL and MariaDB
    {"WiredTiger"},  # MongoDB
    {"CURRENT", "LOCK"},  # LevelDB, RocksDB and Pebble
    {"MANIFEST", "KEYREGISTRY"},  # Badger
    {"data.mdb", "lock.mdb"},
    {"chroma.sqlite3"},
    {"appendonly.aof.manifest"},  # Redis
)
_LOCK = re.compile(r"lock|.*[._]lock|.*\.lck", re.IGNORECASE)


def is_data_folder(contents: Contents, folder: str) -> bool:
    return any(marker <= contents.readable_names_in(folder) for marker in _MARKERS)


def user_of(root: Path, contents: Contents, folder: str) -> str | None:
    """Words that name the program which is running on a data folder.

    A folder that no marker gives away counts as one while a program holds a lock file in it.
    """
    if is_data_folder(contents, folder):
        busy = in_use(root, _paths_below(contents, folder))
        return min(busy.values(), default=None) or _postgres_in(root / folder)
    locks = filter(_LOCK.fullmatch, contents.readable_names_in(folder))
    return min(in_use(root, (join(folder, name) for name in locks)).values(), default=None)


def _paths_below(contents: Contents, folder: str) -> Iterator[str]:
    for name in contents.readable_names_in(folder):
        yield (path := join(folder, name))
        yield from _paths_below(contents, path)


def _postgres_in(folder: Path) -> str | None:
    """An idle server has no file open."""
    with suppress(OSError, ValueError, psutil.Error):  # It is not running.
        pid = (folder / "postmaster.pid").read_text().partition("\n")[0]
        if (name := psutil.Process(int(pid)).name()).startswith(("postgres", "postmaster")):
            return f"in use by {describe_process(name, pid)}"
    return None
