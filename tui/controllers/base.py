"""What every controller can reach."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.db.reader import Reader
from turntree.core.model.records import Checkpoint
from turntree.core.model.reports import OnProgress, Progress

from ..base import BaseApp
from ..jobs import off_thread
from ..look import app_of, ink
from ..widgets.keybar import spelled
from ..widgets.lines import Part

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from ..screens.main import MainScreen

Result = TypeVar("Result")


class Controller:
    SCOPES: tuple[str, ...] = ()

    def __init__(self, screen: "MainScreen") -> None:
        self.screen = screen

    @property
    def app(self) -> BaseApp:
        return app_of(self.screen)

    @property
    def project(self) -> Project:
        return self.screen.project

    @property
    def reader(self) -> Reader:
        return access(self.project).reader

    @property
    def selected(self) -> Checkpoint:
        """For actions whose `why_not` is `needs_checkpoint`."""
        selected = self.screen.timeline.selected
        assert selected is not None
        return selected

    def needs_checkpoint(self) -> str | None:
        return None if self.screen.timeline.selected else "No checkpoint is selected."

    def spawn(self, job: Callable[[], Awaitable[object]], group: str = "") -> None:
        self.app.spawn(self.screen, job, group)

    def change(self, work: Callable[..., object], *arguments: object) -> None:
        """Call `work(project, *arguments)` off the UI's thread, then show what it changed."""

        async def job() -> None:
            await off_thread(work, self.project, *arguments)
            self.screen.live.refresh()

        self.spawn(job)

    @contextmanager
    def busy(self, activity: str) -> Iterator[OnProgress]:
        """Name long work in the top bar. Its progress can be reported from any thread."""

        def progress(news: Progress) -> None:
            self.screen.call_later(self.screen.top_bar.show_activity, news.words)

        self.screen.top_bar.show_activity(activity)
        try:
            yield progress
        finally:
            self.screen.call_later(self.screen.top_bar.show_activity, "")

    async def during(self, activity: str, work: Callable[[OnProgress], Result]) -> Result:
        with self.busy(activity) as progress:
            return await off_thread(work, progress)

    def run_turntree(
        self,
        *arguments: str,
        folder: Path | None = None,
        note: str | None = None,
        capture: bool = False,
    ) -> "CompletedProcess[bytes]":
        """Lend the terminal to one of our commands, then show what it changed."""
        from ..terminal import hand_over

        command = [sys.executable, "-P", "-m", "turntree.cli", *arguments]
        done = hand_over(self.app, command, folder or self.project.root, note, capture=capture)
        self.screen.live.refresh()
        return done

    def key_hints(self, scope: str, **words: str) -> list[Part]:
        """For a banner: each named action's key and its words, unless they are empty."""
        style, key = ink(self.screen), self.app.keymap.key
        return [
            part
            for name, word in words.items()
            if word
            for part in (
                (f" {spelled(key(f'{scope}.{name}'))}", style.key),
                (f" {word} ", style.muted),
            )
        ]

    async def ask(self, heading: str, then: Callable[[str], object], value: str, hint: str) -> None:
        from ..screens.dialogs import Ask

        await self.app.push_screen(Ask(heading, then, value, hint))

    def typed_path(self, typed: str) -> Path:
        """It starts from the project's root, or from `~`."""
        return Path(os.path.abspath(self.project.root / os.path.expanduser(typed)))
