"""Showing the store's size, running `gc`, and recording held-out paths again."""

from functools import partial

from turntree.core.model.usage import describe_collection, describe_usage
from turntree.core.text import legible_name

from ...base.app import background
from ...base.threads import off_thread
from ..controller import Controller


class CleanupController(Controller):
    SCOPES = ("upkeep",)

    @background("stats")
    async def action_stats(self) -> None:
        from turntree.core.api.usage import disk_usage

        usage = await off_thread(disk_usage, self.project)
        rows = (f"{name:<15}{words}" for name, words in describe_usage(usage))
        await self.notice("Disk use", rows)

    @background("gc")
    async def action_gc(self) -> None:
        from turntree.core.api import cleanup

        pack = partial(cleanup.collect, self.project)

        async def collect() -> None:
            done = await self.work.during("Packing", lambda progress: pack(progress=progress))
            self.signals.refresh.emit()
            await self.notice("Packed", describe_collection(done))

        preview = await off_thread(pack, dry_run=True)
        words = "\n".join(describe_collection(preview))
        await self.confirm("Pack the store", words, partial(self.work.spawn, collect))

    @background("include")
    async def action_include(self) -> None:
        from turntree.core.api import cleanup

        from ...widgets.dialogs import Choice, Picker

        include = partial(self.work.change, cleanup.include)
        choices = [
            Choice(legible_name(x.path), partial(include, [x.path]), x.reason)
            for x in await off_thread(cleanup.held_out, self.project)
        ]
        if choices:
            await self.app.push_screen(Picker("Record again", choices))
        else:
            self.app.tell("No path is waiting to be included.")
