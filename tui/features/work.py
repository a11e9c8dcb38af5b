"""Running a feature's slow work: in the background, or with the terminal."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess
from typing import TypeVar

from textual.widget import Widget

from turntree.core.api import Project, runs
from turntree.core.model.reports import OnProgress, Progress

from ..base.app import app_of, background
from ..base.terminal import run_in_terminal
from ..base.threads import off_thread
from .signals import Signals

Result = TypeVar("Result")


class Work:
    """Runs background jobs and timers, which end when the `owner` widget is removed."""

    def __init__(self, owner: Widget, project: Project, signals: Signals) -> None:
        self._app, self._project, self._signals = app_of(owner), project, signals
        self.spawn = partial(self._app.spawn, owner)
        self.job_owner, self.call_later = owner, owner.call_later
        self.set_timer, self.set_interval = owner.set_timer, owner.set_interval
        self.files_lock = asyncio.Lock()
        self.test_command = ""
        """The command that was last run in a scratch copy, to offer again."""
        self.commit_messages: dict[tuple[str, int], str] = {}
        """The messages that were typed for commits that are not yet made."""

    @background()
    async def change(self, work: Callable[..., object], *arguments: object) -> None:
        """Call `work(project, *arguments)` off the UI's thread, then show what it changed."""
        await off_thread(work, self._project, *arguments)
        self._signals.refresh.emit()

    @contextmanager
    def busy(self, activity: str) -> Iterator[OnProgress]:
        """Show an activity in the top bar. The yielded progress callback is thread-safe."""
        show = self._signals.activity.emit

        def report(progress: Progress) -> None:
            self.call_later(show, progress.words)

        show(activity)
        try:
            yield report
        finally:
            self.call_later(show, "")

    async def during(self, activity: str, work: Callable[[OnProgress], Result]) -> Result:
        with self.busy(activity) as progress:
            return await off_thread(work, progress)

    async def on_files(self, activity: str, work: Callable[[OnProgress], Result]) -> Result:
        """Like `during`, but after any work on the project's files that was asked for earlier."""
        async with self.files_lock:
            return await self.during(activity, work)

    async def pause(self, session: str) -> None:
        if not await off_thread(runs.pause, self._project, session):
            self._app.tell("A tool is still running. The agent is held once it ends.", warning=True)

    def run_turntree(
        self, *arguments: str, folder: Path | None = None, note: str = "", capture: bool = False
    ) -> CompletedProcess[bytes]:
        """Run one of our commands in the terminal, then show what it changed."""
        command = [sys.executable, "-P", "-m", "turntree.cli", *arguments]
        done = run_in_terminal(self._app, command, folder or self._project.root, note, capture)
        self._signals.refresh.emit()
        return done
