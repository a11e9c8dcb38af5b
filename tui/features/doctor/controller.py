"""Running `doctor`, running it again with the user's consent to repair, and its self-test."""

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
            repair_all = partial(self.action_doctor, True)
            await self.app.push_screen(RepairScreen(diagnosis, self.action_self_test, repair_all))
        else:
            await self.app.push_screen(DoctorScreen(diagnosis, self.action_self_test))

    @background("doctor")
    async def action_self_test(self) -> None:
        from turntree.core.api.doctor import self_test

        from .screen import DoctorScreen

        test = partial(self_test, self.project.root, access(self.project).home)
        diagnosis = await self.work.during("Testing", test)
        passed = "Recording, restore and undo work on this disk"
        await self.app.push_screen(DoctorScreen(diagnosis, self.action_self_test, passed))
