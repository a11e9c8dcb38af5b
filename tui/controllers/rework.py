"""Reverting and picking the selected checkpoint, and tracing the files that it changed."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from turntree.core.model.records import Checkpoint, Kind
from turntree.core.model.reports import Extent

from .base import Controller

if TYPE_CHECKING:
    from turntree.core.model.files import FileChange

MAX_CHOICES = 500


class Rework(Controller):
    SCOPES = ("rework", "trace")

    def why_not_revert(self) -> str | None:
        return self.screen.checkpoint.needs_files()

    why_not_pick = why_not_revert

    async def action_revert(self) -> None:
        await self.preview("revert", self.selected, self._extent())

    async def action_pick(self) -> None:
        await self.preview("pick", self.selected, self._extent())

    def _extent(self) -> Extent:
        """What the selected row stands for."""
        row = self.selected
        only_a_prompt = row.kind is Kind.PROMPT and row.run and not row.files_changed
        return (
            Extent.TURN if only_a_prompt or self.screen.timeline.listing.turn(row) else Extent.STEP
        )

    async def preview(
        self, kind: Literal["revert", "pick"], target: Checkpoint, extent: Extent = Extent.STEP
    ) -> None:
        from ..screens.transfer import TransferScreen

        await self.app.push_screen(TransferScreen(self.screen.history, kind, target, extent))

    def why_not_blame(self) -> str | None:
        return None if self.screen.timeline.on_working_row else self.why_not_revert()

    why_not_file_history = why_not_blame

    async def action_blame(self) -> None:
        await self._with_file("Blame which file?", self._blame)

    async def action_file_history(self) -> None:
        await self._with_file("Whose history?", self._history)

    async def _with_file(
        self, question: str, then: Callable[["FileChange", int | None], Awaitable[None]]
    ) -> None:
        """The file under the diff's cursor or, from elsewhere, one of those that it shows."""
        from ..screens.dialogs import Choice, Picker

        diff = await self.screen.detail.loaded_diff()
        if diff is None or diff.source is None or diff.file is None:
            self.app.tell("No files changed here, so choose one from them all.")
            await self.screen.checkpoint.action_browse()
        elif diff.has_focus or len(diff.source.files) == 1:
            await then(diff.file.change, diff.line or await diff.first_changed_line())
        else:
            files = list(diff.source.files.values())[:MAX_CHOICES]
            choices = [
                Choice(f.path, partial(then, f.change, None), f.change.status) for f in files
            ]
            await self.app.push_screen(Picker(question, choices))

    async def _blame(self, change: "FileChange", line: int | None) -> None:
        from ..screens.blame import BlameScreen

        if change.new is None:
            await self._history(change, None)
        else:
            at = self.screen.timeline.selected
            await self.app.push_screen(BlameScreen(self.project, at, change.path, line))

    async def _history(self, change: "FileChange", _: int | None) -> None:
        from ..screens.file_history import FileHistoryScreen

        at = self.screen.timeline.selected
        await self.app.push_screen(FileHistoryScreen(self.project, at, change.path))
