"""Sends run context to the context server, if there is one. No run ever waits for it.

The outbox holds only the ids of runs, so what is sent is always the latest, and sending twice
does no harm.
"""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...db.writer import Transaction
from ...features.context.runs import read_run
from ...model.config import load_config
from ...model.errors import TurntreeError
from ...model.records import Folder, Run, Session

if TYPE_CHECKING:
    from ...features.sharing.gate import Gate
    from ...objects.store import ObjectStore
    from ..services import Daemon

PACE_SECONDS = 2
LONGEST_WAIT = 30
PARTING_SECONDS = 2

_WAITING = """SELECT o.run, o.revision FROM outbox o JOIN runs r ON r.id = o.run
              WHERE NOT o.rejected ORDER BY r.rowid"""


class Outbox:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._sender: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()
        self._failing = False
        self._gates: dict[str, Gate] = {}

    async def add(self, write: Transaction, run: str) -> None:
        """Call it in the transaction that stores the run's context, and `wake` after that."""
        if self._daemon.config.server.url:
            sql = """INSERT INTO outbox (run) VALUES (?)
                     ON CONFLICT DO UPDATE SET revision = revision + 1, rejected = 0"""
            await write.execute(sql, run)

    async def resume(self) -> None:
        """Try again all that an earlier daemon left, as the server's limits may have changed."""
        if self._daemon.reader.value("SELECT 1 FROM outbox"):
            await self._change("UPDATE outbox SET rejected = 0")
            self.wake()

    def wake(self) -> None:
        if (self._sender is None or self._sender.done()) and self._daemon.reader.value(_WAITING):
            self._sender = self._daemon.spawn(self._keep_sending())

    async def finish(self) -> None:
        """Give a server that is answering a moment to take the last news."""
        if self._sender and not self._failing:
            self._hurry.set()
            await asyncio.wait([self._sender], timeout=PARTING_SECONDS)

    async def _keep_sending(self) -> None:
        wait = PACE_SECONDS
        while waiting := self._daemon.reader.rows(_WAITING):
            for run, revision in waiting:
                self._failing = not await self._send(run, revision)
                if self._failing:
                    break
            if self._failing:
                await asyncio.sleep(wait)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), PACE_SECONDS)
            wait = min(2 * wait, LONGEST_WAIT) if self._failing else PACE_SECONDS

    async def _send(self, run: str, revision: int) -> bool:
        """False if the rest should wait too."""
        reader, server = self._daemon.reader, self._daemon.config.server
        if not server.url:
            return False

        known = reader.find(Run, run)
        session = reader.get(Session, known.session) if known else None
        store = await self._daemon.stations.store(session.project) if session else None

        def post() -> tuple[str | None, bool]:
            from ...features.sharing.context_client import REJECTIONS, ContextClient, ServerError

            try:
                if known and session and store:
                    context = read_run(reader, known).context
                    ContextClient(server).post(context, self._gate(session, store))
            except ServerError as error:
                return error.message, error.status in REJECTIONS
            except TurntreeError as error:
                # What is private cannot be told, so this run stays. Other projects' need not wait.
                return error.message, True
            return None, False

        problem, rejected = await asyncio.to_thread(post)
        if problem is None:
            await self._change("DELETE FROM outbox WHERE run = ? AND revision = ?", run, revision)
        elif rejected:
            sql = "UPDATE outbox SET rejected = revision = ?, error = ? WHERE run = ?"
            await self._change(sql, revision, problem, run)
        else:
            await self._change("UPDATE outbox SET error = ? WHERE NOT rejected", problem)
        if problem and not self._failing:
            logging.warning("%s", problem)
        return problem is None or rejected

    def _gate(self, session: Session, store: "ObjectStore") -> "Gate":
        from ...features.sharing.gate import Gate

        reader, project = self._daemon.reader, session.project
        root = Path(reader.get(Folder, session.folder).root)
        config = load_config(self._daemon.home, root)
        gate = Gate.reusing(self._gates.get(project), reader, store, root, project, config)
        self._gates[project] = gate
        return gate

    async def _change(self, sql: str, *parameters: object) -> None:
        async with self._daemon.writer.transaction() as write:
            await write.execute(sql, *parameters)
