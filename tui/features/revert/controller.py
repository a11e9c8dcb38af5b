"""Reverting or picking the selected checkpoint."""

from functools import partialmethod
from typing import Literal

from ..controller import Controller, Services
from .reminder import Reminder


class RevertController(Controller):
    SCOPES = ("rework",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.widgets = [Reminder(services).banner]

    def why_not_revert(self) -> str | None:
        row, key = self.timeline.selected_row, self.app.keymap.key
        if reason := self.needs_files():
            return reason
        if row and row.fold:
            return f"Unfold this with {key('timeline.fold')}, and choose one of its rows."
        if row and not row.extent:
            return f"This has no change of its own. {key('history.undo')} undoes the latest one."
        return None

    why_not_pick = why_not_revert

    async def _preview(self, kind: Literal["revert", "pick"]) -> None:
        from .screen import TransferScreen

        row = self.timeline.selected_row
        assert row and row.extent
        await self.app.push_screen(TransferScreen(self.services, kind, row.checkpoint, row.extent))

    action_revert = partialmethod(_preview, "revert")
    action_pick = partialmethod(_preview, "pick")
