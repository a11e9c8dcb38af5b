"""Looking after the store from the palette: its size, `gc`, `doctor`, and what is held out."""

from collections.abc import Callable, Iterable
from functools import partial
from textwrap import wrap
from typing import TypeVar

from turntree.core.api.access import access
from turntree.core.text import legible_name, one_line

from ..jobs import off_thread
from ..look import ink
from ..widgets.lines import PLAIN, Line
from .base import Controller

Result = TypeVar("Result")

WIDTH = 68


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
        from turntree.core.api import upkeep

        usage = await off_thread(upkeep.usage, self.project)
        rows = (f"{name:<15}{words}" for name, words in upkeep.describe_usage(usage))
        await self._notice("Disk use", rows)

    async def _offer_gc(self) -> None:
        from turntree.core.api import upkeep

        from ..screens.dialogs import Confirm

        async def collect() -> None:
            done = await self._during("Packing", partial(upkeep.collect, self.project))
            await self._notice("Packed", upkeep.describe_collection(done))

        preview = await off_thread(upkeep.collect, self.project, dry_run=True)
        words = "\n".join(upkeep.describe_collection(preview))
        await self.app.push_screen(Confirm("Pack the store", words, partial(self.spawn, collect)))

    async def _doctor(self) -> None:
        from turntree.core.api.doctor import diagnose
        from turntree.core.doctor.findings import Repair, Verdict

        from ..screens.dialogs import Reading

        home, style = access(self.project).home, ink(self.screen)
        examine = partial(diagnose, self.project.root, home, Repair.SAFELY)
        diagnosis = await self._during("Checking", examine)
        styles = {
            Verdict.OK: style.muted,
            Verdict.NOTE: style.warning,
            Verdict.PROBLEM: style.error,
        }
        lines: list[Line] = []
        for each in sorted(diagnosis.findings, key=lambda each: -list(Verdict).index(each.verdict)):
            words = " ".join([f"{each.check}: {each.message}", *each.advice])
            width = min(WIDTH, self.app.size.width - 22)
            for number, part in enumerate(wrap(one_line(words), max(width, 10))):
                mark = (
                    f" {'' if number else each.verdict:<9}",
                    styles.get(each.verdict, style.added),
                )
                lines.append(([mark, (part, PLAIN)], ()))
        heading = "All is well" if diagnosis.ok else "Something needs your attention"
        await self.app.push_screen(Reading(heading, lines))

    async def _offer_held_out(self) -> None:
        from turntree.core.api import upkeep

        from ..screens.dialogs import Choice, Picker

        choices = [
            Choice(legible_name(x.path), partial(self.change, upkeep.include, [x.path]), x.reason)
            for x in await off_thread(upkeep.held_out, self.project)
        ]
        if choices:
            await self.app.push_screen(Picker("Record again", choices))
        else:
            self.app.tell("Nothing is being held out.")

    async def _during(self, activity: str, work: Callable[[], Result]) -> Result:
        bar = self.screen.top_bar
        bar.activity = activity
        bar.redraw()
        try:
            return await off_thread(work)
        finally:
            bar.activity = ""
            bar.redraw()
            self.screen.live.refresh()

    async def _notice(self, heading: str, lines: Iterable[str]) -> None:
        from ..screens.dialogs import Notice

        await self.app.push_screen(Notice(heading, "\n".join(lines)))
