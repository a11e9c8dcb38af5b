"""The app: it opens the main screen, the help and the command palette."""

import gc
import sys
from functools import partial
from typing import cast

from turntree.core.api import Project
from turntree.core.api.access import settings, without_waiting
from turntree.core.api.browsing import first_listing

from ..base.app import BaseApp, Caller
from ..features.review.controller import ReviewController
from .main_screen import MainScreen
from .registry import GROUPS


def run(
    project: Project,
    session: str | None = None,
    failure: str = "",
    review: bool = False,
    caller: Caller | None = None,
) -> None:
    """Open the app on this session, or on the one that holds the current position.

    `failure` is something known to be broken, which the user is invited to bisect. `review` opens
    the review, of that session or of all. `caller` is the agent that leaving the app returns to.
    """
    app = TurntreeApp(project, session, failure, review, caller)
    gc.freeze()  # or each full collection walks every imported module, and a key waits for it
    app.run()
    if app.return_code:
        sys.exit(app.return_code)


class TurntreeApp(BaseApp):
    TITLE = "turntree"

    def __init__(
        self,
        project: Project,
        session: str | None = None,
        failure: str = "",
        review: bool = False,
        caller: Caller | None = None,
    ) -> None:
        super().__init__(GROUPS, settings(project).app, caller)
        listing = first_listing(project, caller.session if caller else session)
        self._opening = without_waiting(project), listing, failure
        self._review, self._session = review, session

    def on_mount(self) -> None:
        # Textual throws away whatever is drawn while the app itself is mounting.
        self.call_later(self._open)

    async def _open(self) -> None:
        main = MainScreen(*self._opening)
        await self.push_screen(main)
        if self._review:
            review = cast(ReviewController, main.features["review"])
            await review.open(self._session, returns=self.caller is not None)

    async def action_help(self) -> None:
        from .help import HelpScreen

        if not isinstance(self.screen, HelpScreen):
            await self.push_screen(HelpScreen(self, list(self.offers())))
        else:
            await self.pop_screen()

    async def action_palette(self) -> None:
        from ..widgets.dialogs import Choice, Picker

        choices = [
            Choice(o.action.title, partial(self.perform, o), " ".join(o.keys), o.why_not)
            for o in self.offers()
            if o.group.in_palette and o.id != "app.palette"
        ]
        if not isinstance(self.screen, Picker):
            await self.push_screen(Picker("Commands", choices))

    def action_suspend(self) -> None:
        self.action_suspend_process()
