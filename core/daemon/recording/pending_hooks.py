"""Hooks that the daemon has received and not yet handled."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...agents.base import HookEvent, Moment
from .hook_requests import WaitingHook

# These make no checkpoint, and an opening can wait for a whole first scan.
NOTHING_TO_READ = (Moment.OPENED, Moment.COMPACTING)


@dataclass(eq=False)
class PendingHook:
    hook: WaitingHook
    root: Path | None = None
    """None until its folder is known."""
    handled: asyncio.Event = field(default_factory=asyncio.Event)


class PendingHooks:
    def __init__(self) -> None:
        self._pending: set[PendingHook] = set()

    @contextmanager
    def handling(self, event: HookEvent, hook: WaitingHook) -> Iterator[PendingHook]:
        pending = PendingHook(hook)
        if event.moment not in NOTHING_TO_READ:
            self._pending.add(pending)
        try:
            yield pending
        finally:
            self._pending.discard(pending)
            pending.handled.set()

    async def wait_for_returned(self, root: Path | None) -> None:
        """Wait for those that the agent has gone past, in one folder or else in all."""
        for pending in [each for each in self._pending if each.hook.raced]:
            if root is None or pending.root in (None, root):
                await pending.handled.wait()
