"""Keeping a hook waiting past its deadline, where releasing the agent would lose something.

A daemon that is frozen sends no heartbeat, so the hook still gives up by its deadline.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..engine.folders import Folders
from ..engine.recording.waiting_hook import WaitingHook

POLL_SECONDS = 0.05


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
