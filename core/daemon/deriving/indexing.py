"""Keeps the search index up with the messages, at moments when none are arriving."""

import asyncio
from typing import TYPE_CHECKING

from ...db.search import SEARCHED

if TYPE_CHECKING:
    from ..services import Daemon

QUIET_SECONDS = 2
BATCH = 500


async def keep_indexing(daemon: "Daemon") -> None:
    while True:
        daemon.writer.committed.clear()
        newest = _newest(daemon)
        await asyncio.sleep(QUIET_SECONDS)
        while _newest(daemon) == newest and await index_some(daemon):
            pass
        await daemon.writer.committed.wait()


async def index_some(daemon: "Daemon") -> bool:
    """Do one short piece of the work. False if there was none."""
    [(reached, stale)] = daemon.reader.rows("SELECT reached, stale FROM search_progress")
    if not stale and reached >= _newest(daemon):
        return False
    batch = """SELECT seq, role, text FROM messages
               WHERE seq > (SELECT reached FROM search_progress) ORDER BY seq LIMIT ?"""
    async with daemon.writer.transaction() as write:
        if stale:
            # A deletion only masks an entry, until the index is merged.
            await write.execute("INSERT INTO search_index (search_index) VALUES ('optimize')")
            await write.execute("UPDATE search_progress SET stale = 0")
        await write.execute(
            f"INSERT INTO search_index (rowid, text) SELECT seq, text FROM ({batch}) "
            f"WHERE role IN {SEARCHED}",
            BATCH,
        )
        last = f"SELECT coalesce(max(seq), reached) FROM ({batch})"
        await write.execute(f"UPDATE search_progress SET reached = ({last})", BATCH)
    return True


def _newest(daemon: "Daemon") -> int:
    return daemon.reader.value("SELECT max(seq) FROM messages") or 0
