"""The ordered writer: all writes are numbered, and applied one at a time, in that order.

A command is a plain function of a `Transaction`. It reads, decides and writes in the database's
thread, and either all that it wrote is committed or none of it.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..db import connection as database
from ..db.transaction import Transaction
from ..model.events import Event
from .tasks import Events, Mailbox, Result, finish

Command = Callable[[Transaction], Result]
OnError = Callable[[Exception], None]


class Writer:
    def __init__(self, path: Path, connection: database.WriteConnection, events: Events) -> None:
        self._path, self._connection, self._events = path, connection, events
        self._mailbox = Mailbox()
        self._unapplied: dict[int, asyncio.Future[Any]] = {}
        self.submitted = 0
        """The number of the latest write."""

    def submit(
        self, command: Command[Result], *, durable: bool = False, on_failure: OnError | None = None
    ) -> asyncio.Future[Result]:
        """The command is applied whether or not anyone waits for it.

        Its events, or `on_failure`, come before the next command begins.
        """

        def apply(connection: sqlite3.Connection) -> tuple[Result, Transaction]:
            with database.transaction(self._path, connection, durable) as tx:
                return command(tx), tx

        async def write() -> Result:
            try:
                result, tx = await self._connection.call(apply)
            except Exception as error:
                if on_failure:
                    on_failure(error)
                raise
            for each in tx.after_commit:
                call = partial(self._events.publish, each) if isinstance(each, Event) else each
                asyncio.get_running_loop().call_soon(call)
            return result

        written = self._number(write)
        if on_failure:
            written.add_done_callback(lambda done: done.cancelled() or done.exception())
        return written

    def has_applied(self, number: int) -> bool:
        """Whether the writes up to this number have all committed or failed."""
        return number not in self._unapplied

    async def wait_until_applied(self, number: int | None = None) -> None:
        """Wait for the writes up to `number`, by default all that have been submitted."""
        await finish(self._unapplied.get(self.submitted if number is None else number))

    async def scrub(self) -> None:
        await self._number(partial(self._connection.call, partial(database.scrub, self._path)))

    async def set_bulk(self, on: bool) -> None:
        await self._number(partial(self._connection.call, partial(database.set_bulk, on=on)))

    async def close(self) -> None:
        await self._number(self._connection.close)

    def _number(self, write: Callable[[], Awaitable[Result]]) -> asyncio.Future[Result]:
        number = self.submitted = self.submitted + 1
        task = self._mailbox.post(write)
        self._unapplied[number] = task
        task.add_done_callback(lambda _: self._unapplied.pop(number))
        return asyncio.shield(task)
