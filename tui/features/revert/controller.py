"""Reverting or picking the selected checkpoint."""

from typing import Literal

from turntree.core.api import Extent, Kind

from ..controller import Controller


class RevertController(Controller):
    SCOPES = ("rework",)

    why_not_revert = why_not_pick = Controller.needs_files

    async def action_revert(self) -> None:
        await self._preview("revert")

    async def action_pick(self) -> None:
        await self._preview("pick")

    async def _preview(self, kind: Literal["revert", "pick"]) -> None:
        from .screen import TransferScreen

        row = self.selected
        only_a_prompt = row.kind is Kind.PROMPT and row.run and not row.files_changed
        extent = Extent.TURN if only_a_prompt or self.timeline.listing.turn(row) else Extent.STEP
        await self.app.push_screen(TransferScreen(self.services, kind, row, extent))
