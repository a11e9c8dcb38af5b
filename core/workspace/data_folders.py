"""Folders that hold one database in many files, such as PostgreSQL's or LevelDB's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

from ..objects.snapshots import join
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


def users_of(root: Path, contents: Contents, folders: Iterable[str]) -> dict[str, str]:
    """For each that is a data folder with a program running on it, words that name the program.

    A folder with none of the marker files counts as one while a program holds a lock file in it.
    """
    files = {folder: list(_files_held_while_running(contents, folder)) for folder in folders}
    busy = in_use(root, chain.from_iterable(files.values()))  # it asks every process, so only once
    users = {}
    for folder, paths in files.items():
        user = min(filter(None, map(busy.get, paths)), default=None)
        if user or (is_data_folder(contents, folder) and (user := _postgres_in(root / folder))):
            users[folder] = user
    return users


def _files_held_while_running(contents: Contents, folder: str) -> Iterator[str]:
    if is_data_folder(contents, folder):
        return _paths_below(contents, folder)
    locks = filter(_LOCK.fullmatch, contents.readable_names_in(folder))
    return (join(folder, name) for name in locks)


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
