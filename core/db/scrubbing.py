"""Making deleted rows leave the database's files."""

import asyncio

from ..model.errors import StoreError
from .writer import Writer

_FULL_TEXT = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5%'"
_ATTEMPTS = 5


async def scrub(writer: Writer) -> None:
    """They live on in full-text indexes, in free pages and in the write-ahead log."""
    for (index,) in await writer.run(_FULL_TEXT):
        await writer.run(f"""INSERT INTO "{index}" ("{index}") VALUES ('optimize')""")
    await writer.run("VACUUM")
    for _ in range(_ATTEMPTS):
        [(busy, *_)] = await writer.run("PRAGMA wal_checkpoint(TRUNCATE)")
        if not busy:
            return
        await asyncio.sleep(0.1)
    raise StoreError(
        "Another program is reading the database, so its log still holds what was deleted.",
        "Close that program, and run `turntree gc`.",
    )
