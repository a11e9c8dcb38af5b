"""Storing decisions and reading the review, one at a time and in the order asked."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from textual.dom import DOMNode

from ...base.app import app_of

GATHER_SECONDS = 0.1
YIELD_SECONDS = 0.03
READING_SHARE = 1 / 4
"""The largest fraction of time to spend following a busy agent."""

Job = Callable[[], Awaitable[object]]


class ReviewQueue:
    def __init__(self, owner: DOMNode, read: Callable[[bool], Awaitable[None]]) -> None:
        """`read` reads the review and shows it. It is told whether to look at the files again."""
        self._owner, self._read = owner, read
        self._jobs: deque[Job] = deque()
        self._stale = self._look = self._look_soon = self._gathering = False
        self._read_seconds = 0.0
        self._idle, self._stored = asyncio.Event(), asyncio.Event()
        self._idle.set()
        self._stored.set()

    @property
    def storing(self) -> bool:
        return not self._stored.is_set()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self._stored.clear()
        self._start()

    async def run(self, job: Job) -> None:
        """Do a job, and wait until the review is shown as it has left it."""
        self.submit(job)
        self.reload(look=False)
        await self.shown()

    def reload(self, *, look: bool) -> None:
        self._stale, self._look = True, self._look or look
        self._start()

    def reload_soon(self, *, look: bool = True) -> None:
        """Read again once, for all that is asked in the next moment."""
        self._look_soon |= look

        async def gather() -> None:
            await asyncio.sleep(max(GATHER_SECONDS, self._read_seconds * (1 / READING_SHARE - 1)))
            await self._idle.wait()
            look, self._look_soon, self._gathering = self._look_soon, False, False
            self.reload(look=look)

        if not self._gathering:
            self._gathering = True
            app_of(self._owner).spawn(self._owner, gather)

    async def stored(self) -> None:
        await self._stored.wait()

    async def shown(self) -> None:
        """Wait for the jobs so far, and for the read that they asked for."""
        await self._idle.wait()

    def _start(self) -> None:
        if self._idle.is_set():
            self._idle.clear()
            app_of(self._owner).spawn(self._owner, self._run)

    async def _run(self) -> None:
        try:
            if self._jobs:  # its thread would hold up the repaint
                await asyncio.sleep(YIELD_SECONDS)
            while self._jobs or self._stale:
                with app_of(self._owner).reporting():
                    await (self._jobs.popleft() if self._jobs else self._refresh)()
                if not self._jobs:
                    self._stored.set()
        finally:
            self._idle.set()
            self._stored.set()

    async def _refresh(self) -> None:
        look, self._look, self._stale = self._look, False, False
        started = time.monotonic()
        await self._read(look)
        self._read_seconds = time.monotonic() - started
