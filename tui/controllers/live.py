"""Following the daemon's news, the recording's health, and changes that are not yet saved."""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from turntree.core.api import timeline
from turntree.core.api.events import Subscription
from turntree.core.model.errors import TurntreeError
from turntree.core.model.events import Event
from turntree.core.model.reports import Health, WorkingFiles

from ..jobs import off_thread
from .base import Controller

if TYPE_CHECKING:
    from ..screens.main import MainScreen

RECONNECT_SECONDS = 2
GATHER_SECONDS = 0.1
POLL_SECONDS = 3
POLL_SHARE = 1 / 20
"""At most this much of the time goes on looking at the folder."""


class Live(Controller):
    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.listeners: list[Callable[[Event], None]] = []
        """Other features hear this project's events here, on the UI's thread."""
        self._stopped = threading.Event()
        self._subscription: Subscription | None = None
        self._gathering = False
        self._looking = False
        self._look_again = False
        self._next_poll = 0.0

    @property
    def settled(self) -> bool:
        return self.screen.top_bar.health is not None and not self._gathering

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        self.screen.set_interval(POLL_SECONDS, self._poll)

    def stop(self) -> None:
        self._stopped.set()
        if self._subscription:
            self._subscription.close()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        def post(handler: Callable[..., None], *arguments: object) -> None:
            if not self._stopped.is_set() and not loop.is_closed():
                self.screen.call_later(handler, *arguments)

        while not self._stopped.is_set():
            try:
                self._subscription = self.project.subscribe()
                if self._stopped.is_set():
                    self._subscription.close()
                post(self.refresh)  # for whatever happened while there was no connection
                for event in self._subscription:
                    post(self._hear, event)
            except TurntreeError as error:
                post(self._show_health, Health(daemon_running=False, problems=(error.message,)))
            self._subscription = None
            self._stopped.wait(RECONNECT_SECONDS)

    def _hear(self, event: Event) -> None:
        project = self.screen.timeline.listing.project
        if project and event.project not in (None, project):
            return
        if event.type == "conversation":
            self.screen.detail.conversation_grew()
        for listener in self.listeners:
            listener(event)
        if not self._gathering:
            self._gathering = True
            self.screen.set_timer(GATHER_SECONDS, self._gathered)

    def _gathered(self) -> None:
        # Starting afresh would cancel the reading, and a busy agent could do so for ever.
        if any(
            w.group in ("listing", "sessions", "driving") and w.is_running
            for w in self.screen.workers
        ):
            self.screen.set_timer(GATHER_SECONDS, self._gathered)
        else:
            self._gathering = False
            self.refresh()

    def refresh(self) -> None:
        """Read everything again."""
        self.screen.navigation.reload()
        self.screen.sessions.reload()
        self._look()

    def _poll(self) -> None:
        if self._subscription and not self._looking and time.monotonic() >= self._next_poll:
            self._look()

    def _look(self) -> None:
        self._look_again = True
        if not self._looking:
            self._looking = True
            self.spawn(self._keep_looking)

    async def _keep_looking(self) -> None:
        try:
            while self._look_again:
                self._look_again, started = False, time.monotonic()
                health, working = await off_thread(self._read)
                self._next_poll = started + (time.monotonic() - started) / POLL_SHARE
                self._show_health(health)
                self._show_working(working)
        finally:
            self._looking = False

    def _read(self) -> tuple[Health, WorkingFiles | None]:
        try:
            health = timeline.health(self.project)
        except TurntreeError as error:
            return Health(daemon_running=False, problems=(error.message,)), None
        try:
            return health, timeline.working_files(self.project) if self.project.current() else None
        except TurntreeError as error:
            return Health(daemon_running=True, problems=(*health.problems, error.message)), None

    def _show_health(self, health: Health) -> None:
        self.screen.top_bar.health = health
        self.screen.top_bar.redraw()

    def _show_working(self, working: WorkingFiles | None) -> None:
        timeline = self.screen.timeline
        working = working if working and working.changed else None
        if working != timeline.working:
            timeline.working = working
            timeline.show(timeline.listing)
            self.screen.detail.follow_cursor()
