"""The server's tables, on SQLite or PostgreSQL. Several processes may share either."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Connection, ForeignKey, Index, Integer, LargeBinary, Text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..db import library
from ..model.errors import ConfigError, StoreError

VERSION = 2
WAIT_SECONDS = 30
SCHEMA_LOCK = 0x7475726E  # any number, so long as every server process takes the same

_Serial = BigInteger().with_variant(Integer, "sqlite")
_metadata = sql.MetaData()

versions = sql.Table("context_schema", _metadata, Column("version", Integer, nullable=False))

tokens = sql.Table(
    "tokens",
    _metadata,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("account", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("revoked_at", Text),
)

# `revision` rises with each post that changes anything but the latest run.
deployments = sql.Table(
    "deployments",
    _metadata,
    Column("id", _Serial, primary_key=True),
    Column("name", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("revision", BigInteger, nullable=False, default=0),
    Index("deployments_by_account", "account", "name", unique=True),
    Index("deployments_by_name", "name"),
)

# `started` is in microseconds since 1970, and `data` is the run's context as JSON.
runs = sql.Table(
    "runs",
    _metadata,
    Column("id", _Serial, primary_key=True),
    Column("deployment", _Serial, ForeignKey("deployments.id", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("started", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("runs_by_name", "deployment", "name", unique=True),
    Index("runs_by_deployment", "deployment", "started", "id"),
    Index("runs_by_status", "status"),
    Index("runs_by_start", "started"),
)

# `data` is the compressed aggregate of a deployment's first `covered` runs, the last of which
# started at `started` and has the id `run`. It is only a cache.
aggregates = sql.Table(
    "aggregates",
    _metadata,
    Column("deployment", _Serial, ForeignKey("deployments.id", ondelete="CASCADE"), nullable=False),
    Column("covered", BigInteger, nullable=False),
    Column("started", BigInteger, nullable=False),
    Column("run", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("aggregates_by_count", "deployment", "covered", unique=True),
    Index("aggregates_by_place", "deployment", "started", "run"),
)


class Database:
    def __init__(self, location: str) -> None:
        """`location` is a `postgresql://` or `sqlite://` URL, or the path of a SQLite file."""
        url = _url_of(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else _without_secrets(url)
        wait = {"timeout" if self.is_sqlite else "connect_timeout": WAIT_SECONDS}
        self._engine = sql.create_engine(
            url, connect_args=wait, pool_pre_ping=not self.is_sqlite, pool_size=10
        )
        if self.is_sqlite:
            library.check()
            sql.event.listen(self._engine, "connect", lambda new, _: library.make_durable(new))
        # SQLite waits for its lock by sleeping and retrying, which can starve a thread.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            Path(self.name).touch(mode=0o600)
        self._prepare()
        if self.is_sqlite:
            self._switch_to_wal()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"The database {self.name} cannot be used: {cause}.") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def insert_if_new(self, table: sql.Table, **values: Any) -> sql.Executable:
        insert = sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)
        return insert.values(**values).on_conflict_do_nothing()

    def close(self) -> None:
        self._engine.dispose()

    def _prepare(self) -> None:
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(SCHEMA_LOCK)))
            inspector = sql.inspect(connection)
            if inspector.has_table(versions.name):
                found = connection.execute(sql.select(versions)).scalar_one()
                if found > VERSION:
                    raise StoreError(
                        f"{self.name} has schema version {found}, "
                        f"and this turntree knows up to {VERSION}.",
                        "Upgrade turntree.",
                    )
                if found == 1:
                    _upgrade_from_1(connection)
            elif taken := _metadata.tables.keys() & inspector.get_table_names():
                raise StoreError(
                    f"{self.name} has another program's table '{min(taken)}'.",
                    "Give the context server a database of its own.",
                )
            else:
                _metadata.create_all(connection)
                connection.execute(versions.insert().values(version=VERSION))

    def _switch_to_wal(self) -> None:
        """Switch to WAL under an exclusive lock. `BEGIN` waits for writers; the switch does not."""
        with self.reading() as connection:
            connection.detach()  # the lock ends only when the connection closes
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
            connection.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE")
            connection.commit()
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _upgrade_from_1(connection: Connection) -> None:
    """Drop version 1's cache columns, so that an old process fails and leaves no stale data."""
    # SQLite 3.34 cannot drop a column, but nor could a process of version 1 post with it.
    if connection.dialect.name != "sqlite" or sqlite3.sqlite_version_info >= (3, 35):
        for column in ("earlier", "earlier_started", "earlier_run"):
            connection.exec_driver_sql(f"ALTER TABLE deployments DROP COLUMN {column}")
    aggregates.create(connection)
    connection.execute(versions.update().values(version=2))


def _url_of(location: str) -> sql.URL:
    hint = "Give a file's path, or postgresql://user:password@host/database."
    is_url = "://" in location
    try:
        url = sql.make_url(location) if is_url else sql.URL.create("sqlite", database=location)
    except (ArgumentError, ValueError) as error:
        raise ConfigError("The database's URL cannot be read.", hint) from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigError("The database must be a SQLite file or PostgreSQL.", hint)
    return url.set(drivername="sqlite")


def _without_secrets(url: sql.URL) -> str:
    return url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
