"""Keeping a hook waiting while a new daemon catches up with a folder that was recorded before.

That look visits every file. An agent released before its end would make the checkpoint inexact.
A daemon that is frozen sends no heartbeat, so the hook still gives up by its deadline.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..engine.folders import Folders
from ..engine.recording.waiting_hook import WaitingHook

POLL_SECONDS = 0.05


@contextmanager
def held_through_first_look(hook: WaitingHook, folders: Folders) -> Iterator[None]:
    async def keep_holding() -> None:
        while not hook.returned:
            await asyncio.sleep(POLL_SECONDS)
            projects = {hook.project, *hook.projects}
            if any(worker.resuming and worker.project in projects for worker in folders):
                hook.hold()

    holding = asyncio.create_task(keep_holding())
    try:
        yield
    finally:
        holding.cancel()
