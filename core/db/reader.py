"""Reading the database, from any process or thread."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from ..model.errors import NotFoundError
from . import library, rows, schema
from .rows import Record


class Reader:
    """Read-only access. Until the daemon creates the database, it reads as empty."""

    def __init__(self, path: Path, cache_kb: int = 2000) -> None:
        self._path = path
        self._cache_kb = cache_kb
        self._local = threading.local()

    def rows(self, sql: str, *parameters: Any) -> list[sqlite3.Row]:
        with rows.store_errors(self._path):
            return self._connection().execute(sql, rows.encode(parameters)).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def query(self, kind: type[Record], sql: str, *parameters: Any) -> list[Record]:
        return rows.decode(kind, self.rows(sql, *parameters))

    def where(self, kind: type[Record], condition: str, *parameters: Any) -> list[Record]:
        return self.query(kind, f"SELECT * FROM {rows.TABLES[kind]} WHERE {condition}", *parameters)

    def first_where(self, kind: type[Record], condition: str, *parameters: Any) -> Record | None:
        return next(iter(self.where(kind, f"{condition} LIMIT 1", *parameters)), None)

    def all(self, kind: type[Record], /, **equal: object) -> list[Record]:
        """The records whose fields have these values. As in SQL, None matches nothing."""
        return self.where(kind, rows.matching(equal), *equal.values())

    def first(self, kind: type[Record], /, **equal: object) -> Record | None:
        return self.first_where(kind, rows.matching(equal), *equal.values())

    def find(self, kind: type[Record], id: str | None) -> Record | None:
        return self.first(kind, id=id)

    def get(self, kind: type[Record], id: str) -> Record:
        if record := self.find(kind, id):
            return record
        raise NotFoundError(f"There is no {kind.__name__.lower()} '{id}'.")

    def version(self) -> int | None:
        """The schema version on disk, or None if there is no database yet."""
        if not self._path.exists():
            return None
        with rows.store_errors(self._path), closing(self._connect()) as connection:
            version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        schema.refuse_newer(version, self._path)
        return version or None

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            if self.version() is None:
                connection = self._connect(in_memory=True)
                connection.executescript(schema.upgrade_script(0))
                return connection
            connection = self._local.connection = self._connect()
            connection.execute("PRAGMA query_only = ON")
            connection.execute(f"PRAGMA cache_size = -{self._cache_kb}")
        return connection

    def _connect(self, in_memory: bool = False) -> sqlite3.Connection:
        uri = ":memory:" if in_memory else f"{self._path.as_uri()}?mode=rw"
        connection = library.connect(uri, uri=True, isolation_level=None)
        connection.row_factory = sqlite3.Row
        return connection
