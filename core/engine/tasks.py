"""Running work in order or in the background, and publishing events."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..model.errors import describe
from ..model.events import Event, Problem

Result = TypeVar("Result")


class Mailbox:
    """Runs the messages that are posted to it one at a time, in order."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._unfinished: set[asyncio.Task[Any]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    def post(self, message: Callable[[], Awaitable[Result]]) -> asyncio.Task[Result]:
        async def handle() -> Result:
            async with self._turn:
                return await message()

        task = asyncio.create_task(handle())
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        return task


class Mailboxes:
    """One mailbox for each name, which lasts while it has messages."""

    def __init__(self) -> None:
        self._named: WeakValueDictionary[str, Mailbox] = WeakValueDictionary()

    @property
    def busy(self) -> bool:
        return any(mailbox.busy for mailbox in self._named.values())

    def post(self, name: str, message: Callable[[], Awaitable[Result]]) -> asyncio.Task[Result]:
        return self._named.setdefault(name, Mailbox()).post(message)


class Events:
    def __init__(self) -> None:
        self.subscribers: list[Callable[[Event], None]] = []

    def publish(self, event: Event) -> None:
        for subscriber in list(self.subscribers):
            subscriber(event)


class Background:
    """Work that nobody waits for. A failure is logged and published."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._tasks: set[asyncio.Future[Any]] = set()

    def spawn(self, work: Awaitable[Result]) -> asyncio.Future[Result]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Future[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.error("Background work failed", exc_info=error)
            self._events.publish(Problem(describe(error)))


async def finish(task: asyncio.Future[Any] | None) -> None:
    """Wait until a task has ended, without taking its result or its error."""
    if task:
        await asyncio.wait([task])
