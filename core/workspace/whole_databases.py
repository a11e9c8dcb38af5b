"""Finding the databases that a restore must leave, since it cannot change them as a whole.

One is either a file with its side files, or a data folder such as PostgreSQL's or LevelDB's.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

from ..model.files import Entry
from ..objects.snapshots import entry_at, join, same
from .contents import Contents
from .coverage import ancestors
from .databases import PARTIAL_DATABASE, holds_data
from .obstacles import in_use
from .open_files import describe_process
from .scanner import Scanner
from .target import ResolvedTarget

Steps = Mapping[str, Entry | None]

PARTIAL_FOLDER = (
    "a database with files that are ignored or too large, so it cannot be restored whole"
)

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


class LeftDatabase(NamedTuple):
    path: str
    parts: list[str]
    reason: str | None
    """None if the user need not be told, because no data would have changed."""
    is_open: bool = False


def left_folders(disk: Contents, scanner: Scanner, steps: Steps) -> Iterator[LeftDatabase]:
    running = folders_in_use(disk, steps)
    for folder in sorted({above for path in steps for above in ancestors(path)}):
        if folder in running:
            yield LeftDatabase(folder, [folder], running[folder], is_open=True)
        elif is_data_folder(disk, folder) and _is_partly_covered(scanner, folder):
            yield LeftDatabase(folder, [folder], PARTIAL_FOLDER)


def folders_in_use(
    disk: Contents, paths: Iterable[str], by_lock_files: bool = True
) -> dict[str, str]:
    """The folders above these paths in which a database is running, each with its process."""
    files = {
        folder: list(_files_held_while_running(disk, folder))
        for folder in {above for path in paths for above in ancestors(path)}
        if by_lock_files or is_data_folder(disk, folder)
    }
    busy = in_use(disk.root, chain(*files.values()))  # it asks every process, so only once
    found = {}
    for folder, held in files.items():
        user = min(filter(None, map(busy.get, held)), default=None)
        if user or (is_data_folder(disk, folder) and (user := _postgres_in(disk.root / folder))):
            found[folder] = user
    return found


def left_files(target: ResolvedTarget, steps: Steps, safety: str) -> Iterator[LeftDatabase]:
    changing = [files for files in target.databases if not steps.keys().isdisjoint(files)]
    busy = in_use(target.disk.root, chain(*changing))
    for files in changing:
        if user := next(filter(None, map(busy.get, files)), None):
            matters = any(map(holds_data, steps.keys() & files))
            yield LeftDatabase(files[0], files, user if matters else None, is_open=matters)
        elif not _is_restored_whole(target, files, steps, safety):
            yield LeftDatabase(files[0], files, PARTIAL_DATABASE)


def _is_restored_whole(target: ResolvedTarget, files: list[str], steps: Steps, safety: str) -> bool:
    """Whether the steps leave every file of a database exactly as the target has it."""
    main, past = files[0], target.past
    for path in files:
        had, wanted = (entry_at(target.store, side, path) for side in (safety, target.wanted))
        if (target.disk.has(path) and not had) or not same(steps.get(path, had), wanted):
            return False
    if past.lacks_side_file(main):
        return False
    unknown = past.entry(main) is None and past.blind_spot(main, is_folder=False)
    return main in target.overrides or not unknown


def is_data_folder(disk: Contents, folder: str) -> bool:
    return any(marker <= disk.readable_names_in(folder) for marker in _MARKERS)


def _is_partly_covered(scanner: Scanner, folder: str) -> bool:
    known = scanner.find(folder)
    return known.path == folder and any(
        {*(each.ignored.keys() - each.children), *each.listing.uncovered} - {".DS_Store"}
        for each in known.descend()
    )


def _files_held_while_running(disk: Contents, folder: str) -> Iterator[str]:
    """The files that a running database may have open: all in a data folder, else lock files."""
    if is_data_folder(disk, folder):
        return _paths_below(disk, folder)
    return (join(folder, name) for name in disk.readable_names_in(folder) if _LOCK.fullmatch(name))


def _paths_below(disk: Contents, folder: str) -> Iterator[str]:
    for name in disk.readable_names_in(folder):
        yield (path := join(folder, name))
        yield from _paths_below(disk, path)


def _postgres_in(folder: Path) -> str | None:
    """Describe the PostgreSQL server running here, by its pid file. Idle, it has no file open."""
    with suppress(OSError, ValueError, psutil.Error):  # It is not running.
        pid = (folder / "postmaster.pid").read_text().partition("\n")[0]
        if (name := psutil.Process(int(pid)).name()).startswith(("postgres", "postmaster")):
            return f"in use by {describe_process(name, pid)}"
    return None
