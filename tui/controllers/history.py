"""Going back and coming forward again, and the report of what that did."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from turntree.core.api import timeline
from turntree.core.model.records import short
from turntree.core.model.reports import OnProgress, Restoration
from turntree.core.text import legible_name, plural

from .base import Controller
from .report import Report

if TYPE_CHECKING:
    from ..screens.main import MainScreen

Result = TypeVar("Result")


class History(Controller):
    SCOPES = ("history",)

    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.report = Report(screen)
        self._one_at_a_time = asyncio.Lock()

    async def in_turn(self, activity: str, work: Callable[[OnProgress], Result]) -> Result:
        """Do work on the folder after any that was asked for earlier, showing its progress."""
        async with self._one_at_a_time:
            return await self.during(activity, work)

    def apply(self, work: Callable[[OnProgress], Restoration]) -> None:
        """Carry out a change to the folder, and report it."""

        async def job() -> None:
            self.report.show(None)
            self.report.show(await self.in_turn("Working", work))
            self.screen.panes.action_timeline()
            self.screen.navigation.following = True
            self.screen.live.refresh()

        self.spawn(job)

    why_not_restore = Controller.needs_checkpoint

    async def action_restore(self) -> None:
        from ..screens.restore import RestoreScreen

        await self.app.push_screen(RestoreScreen(self, self.selected))

    def why_not_undo(self) -> str | None:
        if self._one_at_a_time.locked() or timeline.operations(self.project):
            return None
        return "turntree has changed nothing here yet."

    why_not_redo = why_not_operations = why_not_undo

    async def action_undo(self) -> None:
        await self._reverse("Undo", self.project.undo)

    async def action_redo(self) -> None:
        await self._reverse("Redo", self.project.redo)

    async def _reverse(self, heading: str, reverse: Callable[..., Restoration]) -> None:
        from ..screens.preview import PreviewScreen

        def plan(dry_run: bool, force: bool, _: OnProgress) -> Restoration:
            return reverse(dry_run=dry_run, force=force)

        await self.app.push_screen(PreviewScreen(self, heading, plan))

    async def action_operations(self) -> None:
        from ..screens.operations import OperationsScreen

        await self.app.push_screen(OperationsScreen(self))

    def why_not_resume_agent(self) -> str | None:
        return self.report.resumption.why_not_resume()

    def action_resume_agent(self) -> None:
        self.report.resumption.action_resume()

    async def action_checkpoint(self) -> None:
        def take(label: str) -> None:
            self.spawn(partial(self._take_checkpoint, label))

        await self.ask("Take a checkpoint", take, "", "What is this moment? (optional)")

    async def _take_checkpoint(self, label: str) -> None:
        taken = await self.in_turn("Saving", lambda p: self.project.checkpoint(label, progress=p))
        lines = [f"Took checkpoint {short(taken.checkpoint.id)}."]
        if skipped := taken.skipped:
            first = f"{legible_name(skipped[0].path)} ({skipped[0].reason})"
            lines.append(f"Skipped {plural(len(skipped), 'path')}, such as {first}.")
        self.app.tell("\n".join(lines), warning=bool(skipped))
        self.screen.navigation.follow()
