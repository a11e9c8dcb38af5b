"""Checking the database, and copying what can be read out of a damaged one."""

import fcntl
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from ..disk import TEMPORARY_PREFIX, sync
from ..model.errors import RefusedError
from ..model.home import Home
from . import library, schema

# If any of these tables loses a row, rows of the others may be left dangling.
_TIMELINE = {"folders", "sessions", "conversations", "checkpoints", "branches"}
# Ordinary tables: not a full-text index, nor the tables named after it in which it is kept.
_TABLES = """SELECT name FROM sqlite_schema t WHERE type = 'table' AND NOT EXISTS (
    SELECT 1 FROM sqlite_schema v WHERE v.sql LIKE 'CREATE VIRTUAL TABLE %'
    AND (t.name = v.name OR t.name GLOB v.name || '_*'))"""


def damage(database: Path) -> str | None:
    """The first error from SQLite's integrity check, or None."""
    if not database.exists():
        return None
    try:
        with closing(library.connect(f"{database.as_uri()}?mode=rw", uri=True)) as connection:
            [(verdict,)] = connection.execute("PRAGMA integrity_check(1)")
    except sqlite3.OperationalError:
        raise  # a locked or unopenable database is not necessarily damaged
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def rebuild(home: Home) -> tuple[Path, list[str]]:
    """Rebuild the database. Returns the damaged file's new path, and the tables that lost rows.

    Stop the daemon first. If the timeline cannot be read whole, the new database is empty.
    """
    draft = home.path / f"{TEMPORARY_PREFIX}database"
    aside = home.path / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.db"
    with open(home.lock, "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RefusedError("The daemon has started again.", "Quit your agents first.") from None
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with closing(library.connect(draft)) as new, closing(library.connect(home.database)) as old:
            new.executescript(schema.upgrade_script(0))
            tables = [name for (name,) in new.execute(_TABLES) if _is_copied(new, name)]
            partial = [table for table in tables if not _copy(old, new, table)]
            if _TIMELINE.isdisjoint(partial):
                new.commit()
            else:
                new.rollback()
                partial = tables
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{home.database}{suffix}").rename(f"{aside}{suffix}")
        draft.rename(home.database)
        sync(home.path)
    return aside, partial


def _is_copied(new: sqlite3.Connection, table: str) -> bool:
    """A table that has rows in a new database tracks an index, which the daemon rebuilds."""
    return not (table.startswith("sqlite_") or new.execute(f'SELECT 1 FROM "{table}"').fetchone())


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    try:
        rows = old.execute(f'SELECT * FROM "{table}" NOT INDEXED')
        names = [f'"{column[0]}"' for column in rows.description]
        marks = ", ".join("?" * len(names))
        new.executemany(f'INSERT INTO "{table}" ({", ".join(names)}) VALUES ({marks})', rows)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise
        return False
    return True
