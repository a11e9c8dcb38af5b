"""The ways into search, bisect, forks and a shell."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from turntree.core.model.records import Checkpoint, short
from turntree.core.text import one_line

from .. import wording
from ..jobs import off_thread
from .base import Controller
from .errands import run_errand

if TYPE_CHECKING:
    from ..screens.forks import Checks
    from ..screens.main import MainScreen


class Exploring(Controller):
    SCOPES = ("explore",)

    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.last_search = "", False
        self.checks: Checks = {}

    async def action_search(self) -> None:
        from ..screens.search import SearchScreen

        await self.app.push_screen(SearchScreen(self))

    def why_not_bisect(self) -> str | None:
        if self.screen.bisecting.running:
            return "A bisect is running."
        return self.screen.navigation.why_not_current()

    async def action_bisect(self) -> None:
        await self.screen.bisecting.begin()

    def why_not_shell(self) -> str | None:
        return self.screen.checkpoint.needs_files()

    def action_shell(self) -> None:
        self.run_turntree("shell", self.selected.id)

    def why_not_forks(self) -> str | None:
        return self.needs_checkpoint() and self.screen.navigation.why_not_current()

    async def action_forks(self) -> None:
        forks = await off_thread(import_module, "turntree.core.api.forks")
        source = self.screen.timeline.selected or self.project.load("@")
        if forks.living(self.project):
            await self._compare(source)
        else:
            await self.ask_to_fork(source, partial(self._compare, source))

    async def _compare(self, source: Checkpoint) -> None:
        from ..screens.forks import ForksScreen

        await self.app.push_screen(ForksScreen(self, source))

    async def ask_to_fork(self, source: Checkpoint, then: Callable[[], object]) -> None:
        from turntree.core.api.forks import free_place

        from ..screens.forms import Field, Form

        def make(place: str) -> None:
            self.spawn(partial(self._fork, source, place, then))

        label = "A new folder, outside the project. It gets its own git and conversation."
        place = f"../{free_place(self.project).name}"
        heading = f"Fork {short(source.id)}: {one_line(source.label[:50])}"
        await self.app.push_screen(Form(heading, make, Field(label, place)))

    async def _fork(self, source: Checkpoint, place: str, then: Callable[[], object]) -> None:
        from turntree.core.api.forks import fork
        from turntree.core.model.scratch import Monitor

        with self.busy("Forking") as progress:
            monitor, directory = Monitor(progress), self.typed_path(place)
            work = partial(fork, self.project, source.id, directory, monitor)
            forked = await run_errand(monitor, work)
        if forked:
            self.app.tell(
                "\n".join([f"Forked to {wording.place(forked.directory)}.", *forked.notes])
            )
            self.app.carry_on(then)
