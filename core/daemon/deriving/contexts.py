"""Stores run contexts as sessions go on, so that a reader has little left to add."""

import asyncio
import logging
from typing import TYPE_CHECKING

from ...db.writer import Transaction
from ...features.context.encoding import compress
from ...features.context.sessions import SessionReading, read_session
from ...model.errors import TurntreeError
from ...model.events import Event
from ...model.records import Session
from ...model.states import RunState

if TYPE_CHECKING:
    from ..services import Daemon

GATHER_SECONDS = 1
UNARCHIVED_RUNS = 10
RECENT_SESSIONS = 100

_NEWER_RECORD = """DO UPDATE SET message_seq = excluded.message_seq, data = excluded.data,
    checkpoint_seq = excluded.checkpoint_seq, archived = 0"""
_TO_ARCHIVE = """SELECT c.run, c.data FROM run_records c JOIN runs r ON r.id = c.run
    WHERE c.session = ? AND NOT c.archived ORDER BY r.rowid DESC LIMIT -1 OFFSET ?"""


class Contexts:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._stale: set[str] = set()
        self._lock = asyncio.Lock()
        self._worker: asyncio.Task[None] | None = None
        daemon.subscribers.add(self._hear)

    def note(self, session: str) -> None:
        self._stale.add(session)
        if self._worker is None or self._worker.done():
            self._worker = self._daemon.spawn(self._work())

    def resume(self) -> None:
        """A daemon that was killed may not have stored its last moments."""
        sql = """SELECT id FROM sessions WHERE id IN (SELECT session FROM progress_records)
                 ORDER BY updated_at DESC LIMIT ?"""
        for (session,) in self._daemon.reader.rows(sql, RECENT_SESSIONS):
            self.note(session)

    async def flush(self) -> None:
        async with self._lock:
            stale, self._stale = self._stale, set()
            for session in stale:
                try:
                    await self._store(session)
                except TurntreeError as error:
                    # Readers work the context out for themselves until a later try succeeds.
                    logging.warning("The context of %s was not stored: %s", session, error)

    def _hear(self, event: Event) -> None:
        if event.session and event.type in ("conversation", "checkpoint", "run"):
            self.note(event.session)
        if event.type == "run" and event.text != RunState.PENDING:
            self._daemon.publish(
                "started" if event.text == RunState.RUNNING else "stopped",
                project=event.project,
                session=event.session,
                id=event.id,
                text=event.text,
            )

    async def _work(self) -> None:
        while self._stale:
            await asyncio.sleep(GATHER_SECONDS)
            await self.flush()

    async def _store(self, session: str) -> None:
        daemon = self._daemon
        reading = await asyncio.to_thread(read_session, daemon.reader, session)
        if not reading.runs:
            return
        async with daemon.writer.transaction() as write:
            if daemon.reader.find(Session, session):
                await self._write(write, reading)
        daemon.outbox.wake()
        async with daemon.writer.transaction() as write:
            for run, data in daemon.reader.rows(_TO_ARCHIVE, session, UNARCHIVED_RUNS):
                sql = "UPDATE run_records SET archived = 1, data = ? WHERE run = ?"
                await write.execute(sql, compress(data), run)

    async def _write(self, write: Transaction, reading: SessionReading) -> None:
        await write.insert(*(run.record() for run in reading.runs), on_conflict=_NEWER_RECORD)
        for run in reading.runs:
            if run.changed:
                await self._daemon.outbox.add(write, run.context.run_id)
        if reading.cache:
            newer = "DO UPDATE SET run = excluded.run, data = excluded.data"
            await write.insert(reading.cache, on_conflict=newer)
