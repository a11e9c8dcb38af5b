"""An event loop and a database whose timing and failures are decided by a seed.

Time is simulated, so a delay costs nothing. Work that the daemon gives to a thread runs in this
one, whole, at a seeded moment, and its result arrives at a later one.
"""

import asyncio
import selectors
import sqlite3

from turntree.core.db.connection import connect


class _Selector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "deadlock: every task is waiting for another"
        self.now += timeout
        return []


class SeededLoop(asyncio.SelectorEventLoop):
    def __init__(self, random):
        self._random, self._clock = random, _Selector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def call_soon_threadsafe(self, callback, *arguments, context=None):
        return self.call_soon(callback, *arguments, context=context)

    def run_in_executor(self, executor, function, *arguments):
        async def run():
            await asyncio.sleep(self._delay())
            try:
                return function(*arguments)
            finally:
                await asyncio.sleep(self._delay())

        return self.create_task(run())

    def _delay(self):
        return self._random.choice((0, 0.001, 0.004, 0.03)) * self._random.random()


class SeededDatabase:
    """The real SQLite file, which another program locks at times, and whose writes can fail."""

    def __init__(self, path, random, failure_rate, after_each_write):
        self._connection, self._random = connect(path), random
        self._after_each_write = after_each_write
        self.failure_rate, self.failures, self.locked_until = failure_rate, 0, 0
        self._statements_left = None

    async def call(self, work):
        loop = asyncio.get_running_loop()
        await asyncio.sleep(self.locked_until - loop.time())
        return await loop.run_in_executor(None, self._apply, work)

    async def close(self):
        self._connection.close()

    def _apply(self, work):
        fails = self._random.random() < self.failure_rate
        self._statements_left = self._random.randrange(12) if fails else None
        try:
            return work(self)
        finally:
            self._after_each_write()

    def execute(self, sql, parameters=()):
        if self._statements_left is not None and sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self._statements_left -= 1
            if self._statements_left < 0:
                self._fail()
        return self._connection.execute(sql, parameters)

    def _fail(self):
        self._statements_left, self.failures = None, self.failures + 1
        if self._random.random() < 0.5:  # SQLite undoes either the statement or the transaction
            self._connection.rollback()
        raise sqlite3.OperationalError("database or disk is full")

    @property
    def in_transaction(self):
        return self._connection.in_transaction

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self._statements_left is not None and not failure[0]:
            with self._connection:
                self._fail()  # at the commit
        return self._connection.__exit__(*failure)
