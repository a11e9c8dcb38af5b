"""Importing earlier sessions, and opening the usage screen."""

from functools import partial

from turntree.core.api import importing
from turntree.core.text import plural

from ..jobs import off_thread
from ..look import ink
from ..widgets.lines import PLAIN, Line
from .base import Controller


class Past(Controller):
    SCOPES = ("past",)
    _importing = False

    def start(self) -> None:
        self.spawn(self._offer)

    async def _offer(self) -> None:
        """Once, in the banner, which takes no keys."""
        if count := await off_thread(importing.import_offer, self.project):
            key = self.app.keymap.key("past.import")

            def words() -> list[Line]:
                found = f" Your agents have {plural(count, 'earlier session')}. "
                hint = (key, ink(self.screen).key), (" imports them, to read and search.", PLAIN)
                return [([(found, PLAIN), *hint], ())]

            self.screen.banner.show(words)

    def why_not_import(self) -> str | None:
        return "An import is under way." if self._importing else None

    def action_import(self) -> None:
        self.spawn(self._import)

    async def _import(self) -> None:
        self._importing = True
        self.screen.banner.show(tuple)
        try:
            done = await self.during(
                "Importing", partial(importing.import_transcripts, self.project, ())
            )
        finally:
            self._importing = False
        imported = f"Imported {plural(len(done.sessions), 'session')}, each into its own project."
        said = [imported if done.sessions else "There are no new sessions to import."]
        said += [f"{plural(len(done.skipped), 'file')} had to be skipped."] * bool(done.skipped)
        said += [f"{plural(done.damaged, 'record')} could not be read."] * bool(done.damaged)
        self.app.tell(" ".join(said))
        self.screen.live.refresh()

    async def action_usage(self) -> None:
        from ..screens.usage import UsageScreen

        await self.app.push_screen(UsageScreen(self.project))
