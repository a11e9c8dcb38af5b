"""The ways into search, bisect, forks and a shell."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from turntree.core.model import Checkpoint, short
from turntree.core.reports import Progress
from turntree.core.text import legible_name, one_line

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
        self.run_turntree(str(self.project.root), "shell", self.selected.id)

    def run_turntree(self, folder: str, *arguments: str) -> None:
        from ..terminal import hand_over

        hand_over(self.app, [sys.executable, "-P", "-m", "turntree.cli", *arguments], Path(folder))
        self.screen.live.refresh()

    def why_not_forks(self) -> str | None:
        return self.screen.navigation.why_not_current()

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
        from turntree.core.api.forking import free_place

        from ..screens.forms import Field, Form

        def make(place: str) -> None:
            self.spawn(partial(self._fork, source, place, then))

        label = "A new folder, outside the project. It gets its own git and conversation."
        place = f"../{free_place(self.project).name}"
        heading = f"Fork {short(source.id)}: {one_line(source.label[:50])}"
        await self.app.push_screen(Form(heading, make, Field(label, place)))

    async def _fork(self, source: Checkpoint, place: str, then: Callable[[], object]) -> None:
        from turntree.core.api.forking import fork
        from turntree.core.api.scratch import Onlooker

        def show(activity: str) -> None:
            self.screen.top_bar.activity = activity
            self.screen.top_bar.redraw()

        def progress(news: Progress) -> None:
            self.screen.call_later(show, f"{one_line(news.task)} {news.done:,}")

        onlooker, directory = Onlooker(progress), self.project.root / expanduser(place)
        show("Forking")
        try:
            work = partial(fork, self.project, source.id, directory, onlooker)
            forked = await run_errand(onlooker, work)
        finally:
            self.screen.call_later(show, "")
        if forked:
            self.app.tell(
                "\n".join([f"Forked to {legible_name(forked.directory)}.", *forked.notes])
            )
            self.app.call_next(then)
