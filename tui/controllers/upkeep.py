"""Looking after the store from the palette: its size, `gc`, `doctor`, and what is held out."""

from collections.abc import Iterable
from functools import partial

from turntree.core.api.access import access
from turntree.core.api.usage import disk_usage
from turntree.core.model.usage import describe_collection, describe_usage
from turntree.core.text import legible_name

from ..jobs import off_thread
from .base import Controller


class Upkeep(Controller):
    SCOPES = ("upkeep",)

    def action_stats(self) -> None:
        self.spawn(self._stats, "stats")

    def action_gc(self) -> None:
        self.spawn(self._offer_gc, "gc")

    def action_doctor(self) -> None:
        self.spawn(self._doctor, "doctor")

    def action_include(self) -> None:
        self.spawn(self._offer_held_out, "include")

    async def _stats(self) -> None:

        usage = await off_thread(disk_usage, self.project)
        rows = (f"{name:<15}{words}" for name, words in describe_usage(usage))
        await self._notice("Disk use", rows)

    async def _offer_gc(self) -> None:
        from turntree.core.api import cleanup

        from ..screens.dialogs import Confirm

        async def collect() -> None:
            done = await self.during("Packing", lambda p: cleanup.collect(self.project, progress=p))
            self.screen.live.refresh()
            await self._notice("Packed", describe_collection(done))

        preview = await off_thread(cleanup.collect, self.project, dry_run=True)
        words = "\n".join(describe_collection(preview))
        await self.app.push_screen(Confirm("Pack the store", words, partial(self.spawn, collect)))

    async def _doctor(self, *, consent: bool = False) -> None:
        from turntree.core.api.doctor import diagnose
        from turntree.core.model.findings import Repair

        from ..screens.doctor import DoctorScreen, RepairScreen

        repair = Repair.FULLY if consent else Repair.SAFELY
        examine = partial(diagnose, self.project.root, access(self.project).home, repair)
        diagnosis = await self.during("Checking", examine)
        self.screen.live.refresh()
        if any(each.fix for each in diagnosis.problems):
            fix = partial(self.spawn, partial(self._doctor, consent=True), "doctor")
            await self.app.push_screen(RepairScreen(diagnosis, fix))
        else:
            await self.app.push_screen(DoctorScreen(diagnosis))

    async def _offer_held_out(self) -> None:
        from turntree.core.api import cleanup

        from ..screens.dialogs import Choice, Picker

        choices = [
            Choice(legible_name(x.path), partial(self.change, cleanup.include, [x.path]), x.reason)
            for x in await off_thread(cleanup.held_out, self.project)
        ]
        if choices:
            await self.app.push_screen(Picker("Record again", choices))
        else:
            self.app.tell("Nothing is being held out.")

    async def _notice(self, heading: str, lines: Iterable[str]) -> None:
        from ..screens.dialogs import Notice

        await self.app.push_screen(Notice(heading, "\n".join(lines)))
