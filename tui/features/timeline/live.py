"""Keeping the screen current: the daemon's events, its health, and unsaved changes."""

import asyncio
import threading
import time
from collections.abc import Callable

from turntree.core.api import git, timeline
from turntree.core.api.project import Subscription
from turntree.core.model.errors import TurntreeError
from turntree.core.model.events import Event, ReviewChanged
from turntree.core.model.git import GitPosition
from turntree.core.model.reports import Health, WorkingFiles
from turntree.core.text import byte_size

from ...base.threads import off_thread
from ..controller import Controller, Services

RELOAD_GROUPS = ("listing", "sessions", "driving")
RECONNECT_SECONDS = 2
GATHER_SECONDS = 0.1
POLL_SECONDS = 3
POLL_SHARE = 1 / 20
"""The largest fraction of time to spend checking the folder for changes."""


class LiveUpdates(Controller):
    SCOPES = ("panes",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.health: Health | None = None
        self.git: GitPosition | None = None
        self.signals.refresh.connect(self._check_folder)
        self._stopped = threading.Event()
        self._subscription: Subscription | None = None
        self._gathering = False
        self._checking = False
        self._check_again = False
        self._next_poll = 0.0

    @property
    def settled(self) -> bool:
        return self.health is not None and not self._gathering

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        self.work.set_interval(POLL_SECONDS, self._poll)

    def stop(self) -> None:
        self._stopped.set()
        if self._subscription:
            self._subscription.close()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        def post(handler: Callable[..., None], *arguments: object) -> None:
            if not self._stopped.is_set() and not loop.is_closed():
                self.work.call_later(handler, *arguments)

        while not self._stopped.is_set():
            try:
                self._subscription = self.project.subscribe()
                if self._stopped.is_set():
                    self._subscription.close()
                post(self.signals.refresh.emit)  # for what happened while there was no connection
                for event in self._subscription:
                    post(self._on_event, event)
            except TurntreeError as error:
                post(self._show_health, Health(daemon_running=False, problems=(error.message,)))
            self._subscription = None
            self._stopped.wait(RECONNECT_SECONDS)

    def _on_event(self, event: Event) -> None:
        self.signals.any_event.emit(event)
        project = self.timeline.listing.project
        if project and event.project not in (None, project):
            return
        self.signals.event.emit(event)
        # The timeline does not show decisions, and reading it again would slow the review's keys.
        if not (self._gathering or isinstance(event, ReviewChanged)):
            self._gathering = True
            self.work.set_timer(GATHER_SECONDS, self._gathered)

    def _gathered(self) -> None:
        # A new reload would cancel the running one, so with a busy agent none might finish.
        if any(w.group in RELOAD_GROUPS and w.is_running for w in self.app.workers):
            self.work.set_timer(GATHER_SECONDS, self._gathered)
        else:
            self._gathering = False
            self.signals.refresh.emit()

    def _poll(self) -> None:
        if self._subscription and not self._checking and time.monotonic() >= self._next_poll:
            self._check_folder()

    def _check_folder(self) -> None:
        self._check_again = True
        if not self._checking:
            self._checking = True
            self.work.spawn(self._keep_checking)

    async def _keep_checking(self) -> None:
        try:
            while self._check_again:
                self._check_again, started = False, time.monotonic()
                self.git = await off_thread(git.position, self.project)
                health, working = await off_thread(self._read)
                self._next_poll = started + (time.monotonic() - started) / POLL_SHARE
                self._show_health(health)
                self._show_working(working)
        finally:
            self._checking = False

    def _read(self) -> tuple[Health, WorkingFiles | None]:
        try:
            health = timeline.health(self.project)
        except TurntreeError as error:
            return Health(daemon_running=False, problems=(error.message,)), None
        if not self.project.root.is_dir():
            gone = "This folder is gone. Fork a checkpoint to bring its files back."
            return Health(daemon_running=True, problems=(gone,)), None
        try:
            return health, timeline.working_files(self.project) if self.project.current() else None
        except TurntreeError as error:
            return Health(daemon_running=True, problems=(*health.problems, error.message)), None

    def _show_health(self, health: Health) -> None:
        self.health = health
        self.signals.redraw.emit()

    def _show_working(self, working: WorkingFiles | None) -> None:
        differs = working and (working.changed or working.losses or working.git_events)
        working = working if differs else None
        if working != self.timeline.working:
            self.timeline.working = working
            self.timeline.show(self.timeline.listing)
            self.signals.selection_changed.emit()

    async def action_health(self) -> None:
        from .protection import guarded_budget

        if (health := self.health) is None:
            words = ["Still connecting to turntree's daemon."]
        elif health.problems:
            words = [*health.problems, "", "`turntree doctor` checks everything, and can repair."]
        elif health.agents_open:
            words = ["An agent is open in this folder, and each of its steps is being recorded."]
        else:
            words = ["Ready. No agent is open here: `turntree claude` starts one, recorded."]
        if health and health.budget_bytes:
            used, budget = byte_size(health.store_bytes), byte_size(health.budget_bytes)
            words += ["", f"This project's history takes {used} of its {budget} budget."]
        if health and (protection := health.protection):
            words.append(guarded_budget(protection))
            if protection.at_risk or protection.problems or protection.waiting:
                key = self.app.keymap.key("panes.protection")
                words += ["", f"Some files are not protected. {key} lists them."]
        await self.notice("Recording", words)

    def why_not_protection(self) -> str | None:
        if self.health is None or not self.health.daemon_running:
            return "turntree's daemon has not answered yet."
        return None if self.health.protection else "This folder is not being recorded yet."

    async def action_protection(self) -> None:
        from .protection import ProtectionScreen

        assert self.health and self.health.protection
        await self.app.push_screen(ProtectionScreen(self.health.protection))
