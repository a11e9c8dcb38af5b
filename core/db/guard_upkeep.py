"""Queries on a guard store for its budget, purging and checking."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..model.authors import OUTSIDE
from ..model.guard_log import Happened, Held
from .guard import GuardDatabase

_CURRENT = "EXISTS (SELECT 1 FROM files WHERE content = c.id)"
_LOGGED = "EXISTS (SELECT 1 FROM log WHERE content = c.id)"
_PAGE = 64


class Earlier(NamedTuple):
    """A log entry whose bytes no current file uses."""

    number: int
    path: str
    happened: Happened
    author: str
    uncertain: bool
    at: float
    since: int
    """The path's entry before this one. These were its bytes at the marks from there to here."""
    content: int
    size: int
    held: Held


def earlier_versions(database: GuardDatabase) -> list[Earlier]:
    """Oldest first."""
    sql = f"""SELECT number, path, happened, author, uncertain, at, since, content, c.size, held
              FROM (SELECT *, lag(number, 1, 0) OVER (PARTITION BY path ORDER BY number) AS since
                    FROM log WHERE happened != ?)
              JOIN contents c ON c.id = content WHERE NOT {_CURRENT} ORDER BY number"""
    return [
        Earlier._make((number, os.fsdecode(path), Happened(happened), *rest, Held(held)))
        for number, path, happened, *rest, held in database.rows(sql, Happened.FOUND.value)
    ]


def holds_users_deletion(database: GuardDatabase) -> bool:
    """Whether a large file that the user destroyed still takes up its space."""
    sql = f"""SELECT 1 FROM contents c JOIN log ON content = c.id
              WHERE held != ? AND author = ? AND NOT {_CURRENT} LIMIT 1"""
    return bool(database.rows(sql, Held.CHUNKS.value, OUTSIDE))


def held_files(database: GuardDatabase) -> list[tuple[str, int, int, Held]]:
    """The current files that are not copied: each one's path, inode, content and how it is held."""
    sql = """SELECT path, inode, content, held FROM contents c JOIN files ON content = c.id
             WHERE held != ?"""
    rows = database.rows(sql, Held.CHUNKS.value)
    return [(os.fsdecode(path), inode, id, Held(held)) for path, inode, id, held in rows]


def largest_copies(database: GuardDatabase) -> list[str]:
    """The paths of the copies that no log entry shares, without databases."""
    sql = f"""SELECT path FROM files JOIN contents c ON c.id = content
              WHERE held = ? AND kind = 'file' AND NOT is_database AND NOT {_LOGGED}
              ORDER BY c.size DESC"""
    return [os.fsdecode(path) for (path,) in database.rows(sql, Held.CHUNKS.value)]


def unused_contents(database: GuardDatabase) -> list[int]:
    sql = f"SELECT id FROM contents c WHERE NOT {_CURRENT} AND NOT {_LOGGED}"
    return [id for (id,) in database.rows(sql)]


def is_logged(database: GuardDatabase, content: int, after: int = 0) -> bool:
    return bool(database.rows("SELECT 1 FROM log WHERE content = ? AND number > ?", content, after))


def is_a_lost_version(database: GuardDatabase, content: int) -> bool:
    """Whether an entry has these bytes for more than an append, a move or a change of mode."""
    sql = "SELECT DISTINCT happened FROM log WHERE content = ?"
    harmless = Happened.APPENDED, Happened.MOVED, Happened.MODE_CHANGED
    return any(each not in harmless for (each,) in database.rows(sql, content))


def take_from_log(database: GuardDatabase, content: int, reason: str) -> None:
    database.rows("UPDATE log SET content = NULL, lost = ? WHERE content = ?", reason, content)


def mark_as_lost(database: GuardDatabase, number: int, reason: str) -> None:
    sql = "UPDATE log SET content = NULL, lost = ? WHERE number = ? AND kind IS NOT NULL"
    database.rows(sql, reason, number)


def is_shared_chunk(database: GuardDatabase, digest: bytes) -> bool:
    return bool(database.rows("SELECT 1 FROM chunks WHERE digest = ? AND uses > 1", digest))


def every_version(database: GuardDatabase) -> list[tuple[str, int | None, int, bytes | None]]:
    """Each path that is or was guarded, with a content, its size and its digests."""
    sql = """SELECT path, content, coalesce(c.size, 0), digests FROM (
                 SELECT path, content FROM files UNION SELECT path, content FROM log)
             LEFT JOIN contents c ON c.id = content"""
    return [
        (os.fsdecode(path), id, size, digests) for path, id, size, digests in database.rows(sql)
    ]


def every_content(database: GuardDatabase) -> list[int]:
    return [id for (id,) in database.rows("SELECT id FROM contents")]


def every_chunk(database: GuardDatabase) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's digest and data."""
    sql = "SELECT id, digest, data FROM chunks JOIN chunk_data USING (id) WHERE id > ? ORDER BY id"
    last = 0
    while rows := database.rows(f"{sql} LIMIT {_PAGE}", last):
        yield from ((digest, data) for _, digest, data in rows)
        last = rows[-1][0]


def structural_damage(database: GuardDatabase) -> str | None:
    [(answer,)] = database.rows("PRAGMA integrity_check(1)")
    return None if answer == "ok" else str(answer)


def shrink(database: GuardDatabase, pages: int) -> bool:
    """Give some free pages back to the disk. Returns whether there are more."""
    database.script(f"PRAGMA incremental_vacuum({pages})")
    return bool(database.rows("PRAGMA freelist_count")[0][0])


def rewrite(database: GuardDatabase) -> bool:
    """Leave no trace of deleted rows, in a page or in the log. False if a reader prevented that."""
    database.script("VACUUM")
    return not database.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]


def set_marks(database: GuardDatabase, first: int, latest: int) -> None:
    database.rows("UPDATE marks SET first = ?, latest = ?", first, latest)
