"""Offering to import the agents' earlier sessions, and importing them."""

from functools import partial

from turntree.core.api import importing
from turntree.core.text import plural

from ...base.app import background, ink
from ...base.threads import off_thread
from ...widgets.lines import PLAIN, Line
from ..controller import Controller


class ImportingController(Controller):
    SCOPES = ("past",)
    _importing = False

    @background()
    async def start(self) -> None:
        """Offer once, in the banner, to import earlier sessions."""
        count = await off_thread(importing.import_offer, self.project)
        if count and not self.services.banner.display:  # a report may have come first
            key = self.app.keymap.key("past.import")

            def words() -> list[Line]:
                found = f" Your agents have {plural(count, 'earlier session')}. "
                hint = (key, ink(self.app).key), (" imports them, to read and search.", PLAIN)
                return [([(found, PLAIN), *hint], ())]

            self.services.banner.show(words)

    def why_not_import(self) -> str | None:
        return "An import is under way." if self._importing else None

    @background()
    async def action_import(self) -> None:
        self._importing = True
        self.services.banner.show(tuple)
        try:
            done = await self.work.during(
                "Importing", partial(importing.import_transcripts, self.project, ())
            )
        finally:
            self._importing = False
        imported = f"Imported {plural(len(done.sessions), 'session')}, each into its own project."
        said = [imported if done.sessions else "There are no new sessions to import."]
        said += [f"{plural(len(done.skipped), 'file')} had to be skipped."] * bool(done.skipped)
        said += [f"{plural(done.damaged, 'record')} could not be read."] * bool(done.damaged)
        self.app.tell(" ".join(said))
        self.signals.refresh.emit()
