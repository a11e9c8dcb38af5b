"""Keeping a hook waiting past its deadline, where releasing the agent would lose something.

A daemon that is frozen sends no heartbeat, so the hook still gives up by its deadline.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..engine.folders import Folders
from ..engine.recording.waiting_hook import WaitingHook

POLL_SECONDS = 0.05
LONGEST_HOLD_SECONDS = 10


async def hold_for(hook: WaitingHook, work: asyncio.Future[None]) -> None:
    """Keep a hook waiting until the work ends, or has taken too long. The work goes on anyway."""
    give_up = (clock := asyncio.get_running_loop().time)() + LONGEST_HOLD_SECONDS
    while not work.done() and clock() < give_up and (interval := hook.hold()):
        await asyncio.wait([work], timeout=interval)


@contextmanager
def held_while_needed(hook: WaitingHook, folders: Folders) -> Iterator[None]:
    async def keep_holding() -> None:
        while not hook.returned:
            await asyncio.sleep(POLL_SECONDS)
            projects = {hook.project, *hook.projects}
            if any(worker.holds_hooks and worker.project in projects for worker in folders):
                hook.hold()

    holding = asyncio.create_task(keep_holding())
    try:
        yield
    finally:
        holding.cancel()
