"""Sends run context to the context server, if there is one. No run ever waits for it.

The outbox holds only the ids of runs, so what is sent is always the latest, and sending twice
does no harm.
"""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...db import outbox
from ...engine.engine import Engine
from ...engine.network import Settings
from ...model.config import load_config
from ...model.errors import TurntreeError
from ...model.events import ContextStored, Event
from ...model.records import Conversation, Folder, Run, Session
from ..context.runs import read_run

if TYPE_CHECKING:
    from ...objects.store import ObjectStore
    from .gate.gate import Gate

PACE_SECONDS = 2
LONGEST_WAIT = 30
PARTING_SECONDS = 2


class Outbox:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sender: asyncio.Future[None] | None = None
        self._hurry = asyncio.Event()
        self._failing = False
        self._gates: dict[str, Gate] = {}
        engine.events.subscribers.append(self._on_event)

    async def resume(self) -> None:
        """Retry all that an earlier daemon left unsent, as the server's limits may have changed."""
        if outbox.has_rejections(self._engine.reader):
            await self._engine.write(outbox.forget_rejections)
        self._on_event(ContextStored())

    def _on_event(self, event: Event) -> None:
        idle = self._sender is None or self._sender.done()
        if isinstance(event, ContextStored) and idle and outbox.waiting(self._engine.reader):
            self._sender = self._engine.spawn(self._keep_sending())

    async def finish(self) -> None:
        """At shutdown, wait briefly for pending posts, unless the server is failing."""
        if self._sender and not self._failing:
            self._hurry.set()
            await asyncio.wait([self._sender], timeout=PARTING_SECONDS)

    async def _keep_sending(self) -> None:
        wait = PACE_SECONDS
        while waiting := outbox.waiting(self._engine.reader):
            failed: list[Settings] = []
            sent = [await self._send(run, revision, failed) for run, revision in waiting]
            self._failing = not all(sent)
            if self._failing:
                await asyncio.sleep(wait)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), PACE_SECONDS)
            wait = min(2 * wait, LONGEST_WAIT) if self._failing else PACE_SECONDS

    async def _send(self, run: str, revision: int, failed: list[Settings]) -> bool:
        """Post one run. Returns False if it should be retried later.

        `failed` collects the network settings that did not work, which the other runs then skip.
        """
        reader, server = self._engine.reader, self._engine.config.server
        record = reader.find(Run, run)
        session = reader.get(Session, record.session) if record else None
        conversation = reader.find(Conversation, session.conversation) if session else None
        choices = self._engine.network.to_try(conversation.native_id if conversation else None)
        choices = [settings for settings in choices if settings not in failed]
        if not (server.url and choices):
            return False
        store = await self._engine.folders.store(session.project) if session else None

        def post(settings: Settings) -> tuple[str | None, bool]:
            from .context_client import REJECTIONS, ContextClient, ServerError

            try:
                if record and session and store:
                    context = read_run(reader, record).context
                    ContextClient(server, settings).post(context, self._gate(session, store))
            except ServerError as error:
                return error.message, error.status in REJECTIONS
            except TurntreeError as error:
                # The gate failed, so withhold this run. Other projects' runs need not wait.
                return error.message, True
            return None, False

        for settings in choices:
            problem, rejected = await asyncio.to_thread(post, settings)
            if problem is None or rejected:
                break
            failed.append(settings)
        await self._engine.write(
            lambda tx: outbox.note_attempt(tx, run, revision, problem, rejected)
        )
        if problem and not self._failing:
            logging.warning("%s", problem)
        return problem is None or rejected

    def _gate(self, session: Session, store: "ObjectStore") -> "Gate":
        from .gate.gate import current_gate

        reader, project = self._engine.reader, session.project
        root = Path(reader.get(Folder, session.folder).root)
        config = load_config(self._engine.home, root)
        gate = current_gate(self._gates.get(project), reader, store, root, project, config)
        self._gates[project] = gate
        return gate
