"""The app."""

import gc
import sys
from functools import partial

from turntree.core.api import Project
from turntree.core.api.access import access, without_waiting
from turntree.core.db.listing import Listing, View, latest_listing
from turntree.core.db.sessions import find_session

from .base import BaseApp
from .screens.main import MainScreen


def run(project: Project, session: str | None = None, trouble: str = "") -> None:
    """Open the app on this session, or on the one that holds the current position.

    `trouble` is something known to be broken, which the user is invited to bisect.
    """
    app = TurntreeApp(project, session, trouble)
    gc.freeze()  # or each full collection walks every imported module, and a key waits for it
    app.run()
    if app.return_code:
        sys.exit(app.return_code)


class TurntreeApp(BaseApp):
    TITLE = "turntree"

    def __init__(self, project: Project, session: str | None = None, trouble: str = "") -> None:
        way_in = access(project)
        super().__init__(way_in.config.app)
        reader, folder = way_in.reader, way_in.folder
        if session is None:
            listing = latest_listing(reader, folder)
        else:
            listing = Listing(reader, folder, View(find_session(reader, session).id))
        self._opening = without_waiting(project), listing, trouble

    def on_mount(self) -> None:
        # Textual throws away whatever is drawn while the app itself is mounting.
        self.call_later(self.push_screen, MainScreen(*self._opening))

    async def action_help(self) -> None:
        from .screens.help import HelpScreen

        if not isinstance(self.screen, HelpScreen):
            await self.push_screen(HelpScreen(self, list(self.offers())))
        else:
            await self.pop_screen()

    async def action_palette(self) -> None:
        from .screens.dialogs import Choice, Picker

        choices = [
            Choice(o.action.title, partial(self.perform, o), " ".join(o.keys), o.why_not)
            for o in self.offers()
            if o.group.in_palette and o.id != "app.palette"
        ]
        if not isinstance(self.screen, Picker):
            await self.push_screen(Picker("Commands", choices))

    def action_suspend(self) -> None:
        self.action_suspend_process()
