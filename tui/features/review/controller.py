"""Opening the review, and counting for the top bar what it holds."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from turntree.core.model.errors import TurntreeError
from turntree.core.model.events import Event, ReviewChanged

from ...base.app import glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Banner
from ...widgets.lines import PLAIN, Line
from ..controller import Controller, Services

if TYPE_CHECKING:
    from .screen import Memory

PATIENCE_SECONDS = 0.4
"""How long the main screen stays up while the review is read."""


class ReviewController(Controller):
    SCOPES = ("reviewing",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._reading = asyncio.Lock()
        self._memory: Memory | None = None
        self._counting = self._count_again = False
        self.signals.refresh.connect(self._count)
        self.signals.event.connect(self._on_event)
        self._invitation = Banner()
        if services.is_demo:
            self.widgets = [self._invitation]
            self._invitation.show(self._invitation_lines)

    def _invitation_lines(self) -> Sequence[Line]:
        style, key = ink(self.app), self.app.keymap.key("reviewing.open")
        said = f" {glyphs(self.app).bullet} The agent's work is ready for you. ", style.accent
        return [([said, ("Press ", PLAIN), (key, style.key), (" to review it.", PLAIN)], ())]

    async def action_open(self) -> None:
        await self.open(None)

    async def open(self, session: str | None, *, returns: bool = False) -> None:
        """With `returns`, the key for quitting returns to the agent at once."""
        from .screen import Memory, ReviewScreen

        self._invitation.show(tuple)
        self._memory = self._memory or Memory()
        screen = ReviewScreen(self.services, session, self._reading, self._memory, returns)
        with self.app.batch_update(), suppress(TimeoutError):  # so no empty frame is drawn
            await self.app.push_screen(screen)
            await asyncio.wait_for(screen.pane.opened.wait(), PATIENCE_SECONDS)

    @property
    def _is_open(self) -> bool:
        return any(screen.has_class("review") for screen in self.app.screen_stack)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ReviewChanged):
            self._count()

    def _count(self) -> None:
        self._count_again = True
        if not self._counting:
            self._counting = True
            self.work.spawn(self._keep_counting)

    async def _keep_counting(self) -> None:
        try:
            # A read while the review is open would replace the one that its keys act on.
            while self._count_again and not self._is_open:
                self._count_again = False
                async with self._reading:
                    self.signals.unreviewed.emit(await off_thread(self._unreviewed))
        finally:
            self._counting = False

    def _unreviewed(self) -> int | None:
        from turntree.core.api import review  # pygit2 is slow to import

        try:
            if self.project.current() is None:
                return 0
            found = review.read(self.project, look=False)
        except TurntreeError:  # the top bar says so, and the review itself says why
            return None
        if found.hunks:
            import_module(".screen", __package__)  # so that its key need not wait for that
        return found.hunks - len(found.rejecting)
