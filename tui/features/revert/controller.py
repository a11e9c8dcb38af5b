"""Reverting or picking the selected checkpoint."""

from functools import partialmethod
from typing import Literal

from turntree.core.api import Extent, Kind
from turntree.core.model.remarks import Severity, remarks_on

from ..controller import Controller, Services
from .reminder import Reminder


class RevertController(Controller):
    SCOPES = ("rework",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.widgets = [Reminder(services).banner]

    why_not_revert = why_not_pick = Controller.needs_files

    async def _preview(self, kind: Literal["revert", "pick"]) -> None:
        from .screen import TransferScreen

        row = self.selected
        destroyed = any(each.severity is Severity.DESTRUCTIVE for each in remarks_on(row))
        only_a_prompt = row.kind is Kind.PROMPT and row.run and not (row.files_changed or destroyed)
        extent = Extent.TURN if only_a_prompt or self.timeline.listing.turn(row) else Extent.STEP
        await self.app.push_screen(TransferScreen(self.services, kind, row, extent))

    action_revert = partialmethod(_preview, "revert")
    action_pick = partialmethod(_preview, "pick")
