"""Stores run contexts as sessions progress, so that readers have little left to compute."""

import asyncio
import logging
from functools import partial

from ...db import outbox
from ...db.context import recently_measured_sessions, unarchived_records
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...model import events
from ...model.encoded import RunRecord
from ...model.errors import TurntreeError
from ...model.records import Session
from ...protocol.requests import Call, Routes
from .encoding import compress
from .periodic import QUEUE, take_periodic_checkpoint
from .requests import StoreContexts, TakePeriodicCheckpoint
from .sessions import SessionReading, read_session

GATHER_SECONDS = 1
UNARCHIVED_RUNS = 10
RECENT_SESSIONS = 100
_NEWS = events.ConversationGrew | events.CheckpointTaken | events.RunStarted | events.RunStopped


class ContextWriter:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._stale: set[str] = set()
        self._gathering: asyncio.Future[None] | None = None
        engine.events.subscribers.append(self._on_event)

    def resume(self) -> None:
        """Refresh recent sessions, whose latest context a killed daemon may not have stored."""
        for session in recently_measured_sessions(self.engine.reader, RECENT_SESSIONS):
            self._note(session)

    async def store(self) -> None:
        await self.engine.in_order(QUEUE, self._store_stale)

    def _on_event(self, event: events.Event) -> None:
        if event.session and isinstance(event, _NEWS):
            self._note(event.session)

    def _note(self, session: str) -> None:
        async def store_soon() -> None:
            while self._stale:
                await asyncio.sleep(GATHER_SECONDS)
                await self.store()

        self._stale.add(session)
        if self._gathering is None or self._gathering.done():
            self._gathering = self.engine.spawn(store_soon())

    async def _store_stale(self) -> None:
        stale, self._stale, engine = self._stale, set[str](), self.engine
        for session in stale:
            try:
                reading = await asyncio.to_thread(read_session, engine.reader, session)
                if reading.runs:
                    has_server = bool(engine.config.server.url)
                    await engine.write(partial(_save, session, reading, has_server))
            except TurntreeError as error:
                # Readers compute the context themselves until a later attempt succeeds.
                logging.warning("The context of %s was not stored: %s", session, error)


def _save(session: str, reading: SessionReading, has_server: bool, tx: Transaction) -> None:
    if not (stored := tx.find(Session, session)):
        return
    records = (run.record() for run in reading.runs)
    tx.upsert(*records, update=["message_seq", "checkpoint_seq", "data", "archived"])
    for run in reading.runs:
        if run.changed and has_server:
            outbox.add(tx, run.context.run_id)
    if reading.cache:
        tx.upsert(reading.cache, update=["run", "data"])
    for old in unarchived_records(tx, session, after_latest=UNARCHIVED_RUNS):
        tx.update_all(RunRecord, {"run": old.run}, archived=True, data=compress(old.data))
    tx.publish(events.ContextStored(project=stored.project, session=session))


routes = Routes[ContextWriter]()


@StoreContexts.handler(routes)
async def store_contexts(contexts: ContextWriter, _request: StoreContexts, _: Call) -> None:
    await contexts.store()


@TakePeriodicCheckpoint.handler(routes)
async def take_now(contexts: ContextWriter, request: TakePeriodicCheckpoint, _: Call) -> None:
    engine = contexts.engine
    await take_periodic_checkpoint(engine, engine.reader.get(Session, request.session))
