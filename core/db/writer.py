"""The daemon's connection to the database: the only one that writes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import aiosqlite
from msgspec import Struct
from msgspec.structs import astuple

from . import rows, schema

_BULK = {"cache_size": 12_000, "wal_autocheckpoint": 16_000}
"""In pages of 4 KB."""
_ROWS_AT_ONCE = 32
_LOG_KEPT = 8 << 20


class Transaction:
    """Statements that are committed together. Readers see none of them until then."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def execute(self, sql: str, *parameters: Any) -> None:
        await self._connection.execute_fetchall(sql, rows.encode(parameters))

    async def insert(self, *records: Struct, on_conflict: str = "") -> None:
        """Insert records of one type. `on_conflict` is SQL, such as `DO NOTHING`."""
        if not records:
            return
        names = records[0].__struct_fields__
        columns = ", ".join(f'"{name}"' for name in names)
        start = f"INSERT INTO {rows.TABLES[type(records[0])]} ({columns}) VALUES "
        row, end = f"({', '.join('?' * len(names))})", on_conflict and f" ON CONFLICT {on_conflict}"
        values = rows.encode(chain.from_iterable(map(astuple, records)))
        # After each statement, SQLite's thread has to win the interpreter's lock back.
        for count in (_ROWS_AT_ONCE, 1):
            size = count * len(names)
            if whole := len(values) // size * size:
                batches = [values[first : first + size] for first in range(0, whole, size)]
                await self._connection.executemany(start + ", ".join([row] * count) + end, batches)
                del values[:whole]

    async def update(self, kind: type[Struct], id: str, /, **fields: Any) -> None:
        columns = ", ".join(f'"{name}" = ?' for name in fields)
        await self.execute(
            f"UPDATE {rows.TABLES[kind]} SET {columns} WHERE id = ?", *fields.values(), id
        )


class Writer:
    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self._path = path
        self._connection = connection
        self._lock = asyncio.Lock()
        self.committed = asyncio.Event()
        """Set by each commit, for work that follows any change and should not poll."""

    @classmethod
    async def open(cls, path: Path) -> "Writer":
        """Open the database, creating or migrating it as needed."""
        with rows.store_errors(path):
            writer = cls(path, await aiosqlite.connect(path, isolation_level=None))
        try:
            await writer._prepare()
        except BaseException:
            await writer.close()
            raise
        return writer

    async def _prepare(self) -> None:
        [(version,)] = await self.run("PRAGMA user_version")
        schema.refuse_newer(version, self._path)
        for setting in ("journal_mode = WAL", "synchronous = NORMAL"):
            await self.run(f"PRAGMA {setting}")
        if version < schema.VERSION:
            with rows.store_errors(self._path):
                await self._connection.executescript(schema.upgrade_script(version))
        await self.run(f"PRAGMA journal_size_limit = {_LOG_KEPT}")
        await self.run("PRAGMA foreign_keys = ON")

    async def run(self, sql: str) -> Sequence[Any]:
        """Run a statement that cannot be part of a transaction, such as `VACUUM`."""
        async with self._lock:
            with rows.store_errors(self._path):
                return list(await self._connection.execute_fetchall(sql))

    @asynccontextmanager
    async def transaction(self, *, durable: bool = False) -> AsyncIterator[Transaction]:
        """Any commit survives a killed daemon. A durable one survives a power cut too."""
        async with self._lock:
            with rows.store_errors(self._path):
                transaction = Transaction(self._connection)
                if durable:
                    await transaction.execute("PRAGMA synchronous = FULL")
                try:
                    await transaction.execute("BEGIN IMMEDIATE")
                    yield transaction
                    await self._connection.commit()
                    self.committed.set()
                except BaseException:
                    await self._connection.rollback()
                    raise
                finally:
                    if durable:
                        await transaction.execute("PRAGMA synchronous = NORMAL")

    @asynccontextmanager
    async def in_bulk(self) -> AsyncIterator[None]:
        """For many large commits, each of which rewrites pages from all over the indexes."""
        usual = {name: (await self.run(f"PRAGMA {name}"))[0][0] for name in _BULK}
        try:
            for name, value in _BULK.items():
                await self.run(f"PRAGMA {name} = {value}")
            yield
        finally:
            for name, value in usual.items():
                await self.run(f"PRAGMA {name} = {value}")

    async def insert(self, *records: Struct, on_conflict: str = "") -> None:
        async with self.transaction() as transaction:
            await transaction.insert(*records, on_conflict=on_conflict)

    async def update(self, kind: type[Struct], id: str, /, **fields: Any) -> None:
        async with self.transaction() as transaction:
            await transaction.update(kind, id, **fields)

    async def close(self) -> None:
        await self._connection.close()
