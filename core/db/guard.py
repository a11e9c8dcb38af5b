"""The SQLite file of a folder's guard store. It is independent of the main database."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..model.errors import StoreError
from ..model.files import EntryKind
from ..model.guard_log import Content, GuardedFile, Happened, Held, LogEntry, Version
from . import library

_FORMAT = 1
_VERSION = "kind, mode, size, mtime_ns, content, lost, is_database"
_FILE = f"path, inode, stamp, waiting, problem, {_VERSION}"
_ENTRY = f"number, path, happened, author, uncertain, at, moved_to, {_VERSION}"
_SCHEMA = f"""
CREATE TABLE marks (first, latest);
CREATE TABLE files ({_FILE}, PRIMARY KEY (path)) WITHOUT ROWID;
CREATE INDEX files_by_content ON files (content);
CREATE INDEX files_with_problems ON files (path) WHERE problem IS NOT NULL;
CREATE TABLE log ({_ENTRY.replace("number", "number INTEGER PRIMARY KEY")});
CREATE INDEX log_by_path ON log (path, number);
CREATE INDEX log_by_content ON log (content);
CREATE TABLE contents (id INTEGER PRIMARY KEY AUTOINCREMENT, held, size, digests);
CREATE TABLE chunks (id INTEGER PRIMARY KEY, digest UNIQUE, uses);
CREATE TABLE chunk_data (id INTEGER PRIMARY KEY, data);
PRAGMA user_version = {_FORMAT};
"""
_SETTINGS = """
PRAGMA synchronous = NORMAL; PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608;
"""
_UNUSED = """NOT EXISTS (SELECT 1 FROM files WHERE content = contents.id)"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedGuardError(StoreError):
    """The store cannot be used again."""


class GuardDatabase:
    """One thread at a time may use it."""

    def __init__(self, path: Path, writable: bool) -> None:
        self._path = path
        uri = f"{path.as_uri()}?mode={'rwc' if writable else 'rw'}"
        with self._errors():
            self._connection = library.connect(
                uri, uri=True, isolation_level=None, check_same_thread=False
            )
        try:
            with self._errors():
                self._connection.executescript(_SETTINGS if writable else "PRAGMA query_only = ON")
                if writable and not self._value("PRAGMA user_version"):
                    # Marks start from the time, so those of an earlier store are all lower.
                    first = time.time_ns() // 1000
                    start = f"INSERT INTO marks VALUES ({first}, {first});"
                    self._connection.executescript(f"BEGIN; {_SCHEMA} {start} COMMIT")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All of the changes or none. It may be nested."""
        self._run("SAVEPOINT atomic")
        try:
            yield
            self._run("RELEASE atomic")
        except BaseException:
            if self._connection.in_transaction:
                self._run("ROLLBACK TO atomic")
                self._run("RELEASE atomic")
            raise

    def flush(self) -> None:
        self._run("PRAGMA wal_checkpoint(FULL)")

    def compact(self) -> None:
        """Give back the free pages, and leave no deleted bytes in the write-ahead log."""
        with self._errors():
            self._connection.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)"
            )

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._run(sql, *values)

    def script(self, sql: str) -> None:
        with self._errors():
            self._connection.executescript(sql)

    def marks(self) -> tuple[int, int]:
        """The first mark and the latest."""
        first, latest = self._run("SELECT first, latest FROM marks")[0]
        return first, latest

    def file(self, path: str) -> GuardedFile | None:
        return next(iter(self._files("path = ?", os.fsencode(path))), None)

    def files(self, under: str = "") -> list[GuardedFile]:
        """The files at or below a path, in order."""
        if not under:
            return self._files("1")
        raw = os.fsencode(under)
        return self._files("path = ? OR (path > ? AND path < ?)", raw, raw + b"/", raw + b"0")

    def files_with_problems(self) -> list[GuardedFile]:
        return self._files("problem IS NOT NULL")

    def waiting_files(self) -> list[tuple[str, int]]:
        """Their paths and sizes."""
        rows = self._run("SELECT path, size FROM files WHERE waiting AND problem IS NULL")
        return [(os.fsdecode(path), size) for path, size in rows]

    def symlinks(self, most: int) -> list[str]:
        """Those in the project, the shortest paths first."""
        sql = "SELECT path FROM files WHERE kind = ? ORDER BY length(path), path LIMIT ?"
        paths = (os.fsdecode(path) for (path,) in self._run(sql, EntryKind.SYMLINK.value, most))
        return [path for path in paths if not os.path.isabs(path)]

    def put_file(self, file: GuardedFile) -> None:
        own = os.fsencode(file.path), file.inode, file.stamp, file.waiting, file.problem
        sql = f"REPLACE INTO files ({_FILE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._run(sql, *own, *_columns(file.version))

    def remove_file(self, path: str) -> None:
        self._run("DELETE FROM files WHERE path = ?", os.fsencode(path))

    def totals(self) -> tuple[int, int, int]:
        """How many files are fully protected, their size, and how many are waiting."""
        safe = "problem IS NULL AND NOT waiting AND kind != 'folder'"
        sql = f"SELECT total({safe}), total(size * ({safe})), total(waiting) FROM files"
        files, size, waiting = map(int, self._run(sql)[0])
        return files, size, waiting

    def copied_bytes(self) -> int:
        """The size of the current files that are held in chunks."""
        sql = "SELECT total(c.size) FROM files JOIN contents c ON c.id = content WHERE held = ?"
        return int(self._value(sql, Held.CHUNKS.value))

    def stored_bytes(self) -> int:
        """What the store takes up. A link or a reflink costs nothing until its file has gone."""
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        sql = f"SELECT total(size) FROM contents WHERE held != ? AND {_UNUSED}"
        return int(pages * self._value("PRAGMA page_size") + self._value(sql, Held.CHUNKS.value))

    def append(self, entry: LogEntry) -> None:
        moved_to = entry.moved_to and os.fsencode(entry.moved_to)
        what = entry.number, os.fsencode(entry.path), entry.happened.value
        sql = f"INSERT INTO log ({_ENTRY}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        who = entry.author, entry.uncertain, entry.at
        self._run(sql, *what, *who, moved_to, *_columns(entry.before))
        self._run("UPDATE marks SET latest = ?", entry.number)

    def entries(self, after: int, until: int | None, path: str | None) -> list[LogEntry]:
        condition, values = "number > ?", list[object]([after])
        if until is not None:
            condition, values = f"{condition} AND number <= ?", [*values, until]
        if path is not None:
            condition, values = f"{condition} AND path = ?", [*values, os.fsencode(path)]
        rows = self._run(f"SELECT {_ENTRY} FROM log WHERE {condition} ORDER BY number", *values)
        return list(map(_entry, rows))

    def set_author(self, number: int, author: str, uncertain: bool) -> None:
        sql = "UPDATE log SET author = ?, uncertain = ? WHERE number = ?"
        self._run(sql, author, uncertain, number)

    def drop_version(self, number: int, reason: str) -> int | None:
        """Take the bytes from an entry. Returns the content that it had."""
        content: int | None = self._value("SELECT content FROM log WHERE number = ?", number)
        if content is not None:
            self._run("UPDATE log SET content = NULL, lost = ? WHERE number = ?", reason, number)
        return content

    def move_versions(self, link: int, copy: int) -> None:
        """Give the earlier versions of a file that was only linked the copy that it now has."""
        self._run("UPDATE log SET content = ? WHERE content = ?", copy, link)

    def remove_entry(self, number: int) -> None:
        self._run("DELETE FROM log WHERE number = ?", number)

    def content(self, id: int) -> Content | None:
        return next(iter(self._contents("id = ?", id)), None)

    def contents_outside_chunks(self) -> list[Content]:
        return self._contents("held != ?", Held.CHUNKS.value)

    def unused_content(self, id: int) -> Content | None:
        unlogged = "NOT EXISTS (SELECT 1 FROM log WHERE content = contents.id)"
        return next(iter(self._contents(f"id = ? AND {_UNUSED} AND {unlogged}", id)), None)

    def is_current(self, content: int) -> bool:
        return bool(self._value("SELECT 1 FROM files WHERE content = ?", content))

    def add_content(self, held: Held, size: int, digests: bytes) -> Content:
        sql = "INSERT INTO contents (held, size, digests) VALUES (?, ?, ?)"
        self._run(sql, held.value, size, digests)
        return Content(self._value("SELECT last_insert_rowid()"), held, size, digests)

    def update_content(self, content: Content) -> None:
        sql = "UPDATE contents SET held = ?, size = ?, digests = ? WHERE id = ?"
        self._run(sql, content.held.value, content.size, content.digests, content.id)

    def remove_content(self, id: int, reason: str) -> None:
        """The versions that had these bytes are lost. A current file waits for new ones."""
        self._run("UPDATE log SET content = NULL, lost = ? WHERE content = ?", reason, id)
        sql = "UPDATE files SET content = NULL, lost = ?, waiting = 1 WHERE content = ?"
        self._run(sql, reason, id)
        self._run("DELETE FROM contents WHERE id = ?", id)

    def use_chunk(self, digest: bytes, data: bytes | memoryview) -> None:
        with self._errors():
            run = self._connection.execute
            if not run("UPDATE chunks SET uses = uses + 1 WHERE digest = ?", (digest,)).rowcount:
                id = run("INSERT INTO chunks (digest, uses) VALUES (?, 1)", (digest,)).lastrowid
                run("INSERT INTO chunk_data VALUES (?, ?)", (id, data))

    def release_chunks(self, digests: Iterable[bytes]) -> None:
        for digest in digests:
            self._run("UPDATE chunks SET uses = uses - 1 WHERE digest = ?", digest)
            if id := self._value("SELECT id FROM chunks WHERE digest = ? AND uses <= 0", digest):
                self._run("DELETE FROM chunks WHERE id = ?", id)
                self._run("DELETE FROM chunk_data WHERE id = ?", id)

    def chunk(self, digest: bytes) -> bytes | None:
        sql = "SELECT data FROM chunks JOIN chunk_data USING (id) WHERE digest = ?"
        data: bytes | None = self._value(sql, digest)
        return data

    def _files(self, condition: str, *values: object) -> list[GuardedFile]:
        rows = self._run(f"SELECT {_FILE} FROM files WHERE {condition} ORDER BY path", *values)
        return [
            GuardedFile(os.fsdecode(path), _version(*version), inode, stamp, bool(waiting), problem)
            for path, inode, stamp, waiting, problem, *version in rows
        ]

    def _contents(self, condition: str, *values: object) -> list[Content]:
        rows = self._run(f"SELECT id, held, size, digests FROM contents WHERE {condition}", *values)
        return [Content(id, Held(held), size, digests) for id, held, size, digests in rows]

    def _value(self, sql: str, *values: object) -> Any:
        rows = self._run(sql, *values)
        return rows[0][0] if rows else None

    def _run(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> StoreError:
        damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
        hint = "Check that turntree's data folder is writable and its disk has room."
        return (DamagedGuardError if damaged else StoreError)(f"{self._path}: {error}.", hint)


def apply_side_files(database: Path) -> bool:
    """Have SQLite fold a private copy's log or journal into it. False if SQLite rejects it."""
    connection = sqlite3.connect(database, isolation_level=None)
    try:
        connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA wal_checkpoint"
        )
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in _DAMAGE:
            return False
        raise StoreError(f"{database}: {error}.") from error
    finally:
        connection.close()
    return True


def _columns(version: Version | None) -> tuple[object, ...]:
    if version is None:
        return (None,) * 7
    status = version.kind.value, version.mode, version.size, version.mtime_ns
    return *status, version.content, version.lost, version.database


def _version(kind: str, *rest: Any) -> Version:
    mode, size, mtime_ns, content, lost, database = rest
    return Version(EntryKind(kind), mode, size, mtime_ns, content, lost, bool(database))


def _entry(row: Any) -> LogEntry:
    number, path, happened, author, uncertain, at, moved_to, *version = row
    before, to = _version(*version) if version[0] else None, moved_to and os.fsdecode(moved_to)
    return LogEntry(
        number, os.fsdecode(path), Happened(happened), before, author, bool(uncertain), at, to
    )
