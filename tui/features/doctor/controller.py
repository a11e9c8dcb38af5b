"""Running `doctor`, and running it again with the user's consent to repair."""

from functools import partial

from turntree.core.api.access import access

from ...base.app import background
from ..controller import Controller


class DoctorController(Controller):
    SCOPES = ("upkeep",)

    @background("doctor")
    async def action_doctor(self, consent: bool = False) -> None:
        from turntree.core.api.doctor import diagnose
        from turntree.core.model.findings import Repair

        from .screen import DoctorScreen, RepairScreen

        repair = Repair.FULLY if consent else Repair.SAFELY
        examine = partial(diagnose, self.project.root, access(self.project).home, repair)
        diagnosis = await self.work.during("Checking", examine)
        self.signals.refresh.emit()
        if any(each.fix for each in diagnosis.problems):
            await self.app.push_screen(RepairScreen(diagnosis, partial(self.action_doctor, True)))
        else:
            await self.app.push_screen(DoctorScreen(diagnosis))
