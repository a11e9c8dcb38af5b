"""The one connection that writes. Only the engine's writer uses it."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import aiosqlite

from ..model.errors import StoreError
from . import library, rows, schema
from .transaction import Transaction

Result = TypeVar("Result")

_LOG_KEPT = 8 << 20
_FULL_TEXT = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5%'"
_SCRUB_ATTEMPTS = 5


class WriteConnection:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: aiosqlite.Connection | None = None

    async def open(self) -> None:
        """Create or migrate the database as needed."""
        self._opened = self._opened or await aiosqlite.Connection(partial(connect, self._path), 64)

    async def call(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """Run a whole function in aiosqlite's thread, for which it has no public method."""
        assert self._opened is not None
        result: Result = await self._opened._execute(work, self._opened._conn)  # type: ignore[no-untyped-call]
        return result

    async def close(self) -> None:
        if self._opened:
            await self._opened.close()


def connect(path: Path) -> sqlite3.Connection:
    with rows.store_errors(path):
        connection = library.connect(path, isolation_level=None)
        connection.row_factory = sqlite3.Row
        try:
            [(version,)] = connection.execute("PRAGMA user_version")
            schema.refuse_newer(version, path)
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if version < schema.VERSION:
                connection.executescript(schema.upgrade_script(version))
            connection.executescript(
                f"PRAGMA journal_size_limit = {_LOG_KEPT}; PRAGMA foreign_keys = ON"
            )
        except BaseException:
            connection.close()
            raise
    return connection


@contextmanager
def transaction(path: Path, connection: sqlite3.Connection, durable: bool) -> Iterator[Transaction]:
    """Any commit survives a killed daemon. A `durable` commit also survives a power cut."""
    with rows.store_errors(path):
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            yield Transaction(path, connection)


def set_bulk(connection: sqlite3.Connection, on: bool) -> None:
    """For large commits, which touch many index pages and spill statement journals to disk."""
    bulk = {"cache_size": -64_000, "wal_autocheckpoint": 32_000, "temp_store": "MEMORY"}
    usual = {"cache_size": -2000, "wal_autocheckpoint": 1000, "temp_store": "DEFAULT"}
    for name, value in (bulk if on else usual).items():
        connection.execute(f"PRAGMA {name} = {value}")


def scrub(path: Path, connection: sqlite3.Connection) -> None:
    """Erase deleted rows from the full-text indexes, the free pages and the write-ahead log."""
    with rows.store_errors(path):
        for (index,) in connection.execute(_FULL_TEXT).fetchall():
            connection.execute(f"""INSERT INTO "{index}" ("{index}") VALUES ('optimize')""")
        connection.execute("VACUUM")
        for _ in range(_SCRUB_ATTEMPTS):
            [(busy, *_)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if not busy:
                return
            time.sleep(0.1)
    raise StoreError(
        "Another program is reading the database, so its log still holds what was deleted.",
        "Close that program, and run `turntree gc`.",
    )
