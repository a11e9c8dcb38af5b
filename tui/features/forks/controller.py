"""Making a fork, and opening the screen that compares forks."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from turntree.core.model.records import Checkpoint, short
from turntree.core.text import one_line

from ...base import formats
from ...base.app import background
from ...base.threads import off_thread
from ..controller import Controller, Services
from ..scratch.jobs import run_in_scratch

if TYPE_CHECKING:
    from .screen import Checks


class ForksController(Controller):
    SCOPES = ("explore",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._checks: Checks = {}

    def why_not_forks(self) -> str | None:
        return self.needs_checkpoint() and self.needs_head()

    async def action_forks(self) -> None:
        forks = await off_thread(import_module, "turntree.core.api.forks")
        source = self.timeline.selected or self.project.load("@")
        if await off_thread(forks.existing, self.project):
            await self._compare(source)
        else:
            await self._ask_to_fork(source, partial(self._compare, source))

    async def _compare(self, source: Checkpoint) -> None:
        from .screen import ForksScreen

        new_fork = partial(self._ask_to_fork, source)
        await self.app.push_screen(ForksScreen(self.services, self._checks, new_fork))

    async def _ask_to_fork(self, source: Checkpoint, then: Callable[[], object]) -> None:
        from turntree.core.api.forks import next_fork_path

        from ...widgets.forms import Field, Form

        label = "A new folder, outside the project. It gets its own git and conversation."
        place = f"../{next_fork_path(self.project).name}"
        heading = f"Fork {short(source.id)}: {one_line(source.label[:50])}"
        await self.app.push_screen(
            Form(heading, partial(self._fork, source, then), Field(label, place))
        )

    @background()
    async def _fork(self, source: Checkpoint, then: Callable[[], object], place: str) -> None:
        from turntree.core.api.forks import fork
        from turntree.core.model.scratch import Monitor

        with self.work.busy("Forking") as progress:
            monitor, directory = Monitor(progress), self.typed_path(place)
            work = partial(fork, self.project, source.id, directory, monitor)
            forked = await run_in_scratch(monitor, work)
        if forked:
            place = formats.place(forked.directory)
            self.app.tell("\n".join([f"Forked to {place}.", *forked.notes]))
            self.app.call_after_action(then)
