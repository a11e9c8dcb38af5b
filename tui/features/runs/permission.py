"""The dialog that shows an agent's request for permission in full."""

from collections.abc import Callable
from functools import partial, partialmethod

from turntree.core.api import Project, SessionSummary, runs
from turntree.core.model.agents import TITLES
from turntree.core.model.reports import Answer, Output, spell_out

from ...base.threads import off_thread
from ...widgets.dialogs import Dialog
from ...widgets.lines import PLAIN, Page
from ...widgets.output import wrapped
from ..controller import Services


class PermissionScreen(Dialog):
    """Opened only by a key press, so that keys typed for another screen cannot answer it."""

    SCOPES = ("permission", "dialog")

    def __init__(self, agent: str, request: Output, then: Callable[[Answer], object]) -> None:
        asker = f"A subagent of {agent}" if request.subagent else agent
        self._page = Page()
        super().__init__(f"{asker} asks to use {request.tool}", self._page)
        self._text, self._then = spell_out(request), then

    def on_resize(self) -> None:
        lines = wrapped(self, self._text, min(84, self.size.width * 96 // 100) - 6)
        self._page.styles.height = len(lines)
        self._page.show([([(line, PLAIN)], ()) for line in lines])
        if len(lines) > self.size.height * 6 // 10:
            self.query_one(".dialog").border_subtitle = f"{len(lines):,} lines: scroll to read all"

    def _answer(self, answer: Answer) -> None:
        self.action_close()
        self._then(answer)

    action_allow = partialmethod(_answer, Answer.ALLOW)
    action_deny = partialmethod(_answer, Answer.DENY)
    action_always = partialmethod(_answer, Answer.ALWAYS)


async def show_request(services: Services, session: SessionSummary) -> None:
    """Show a session's oldest request for permission."""
    requests = await off_thread(runs.open_requests, services.project, session.id)
    if not requests:
        services.app.tell("That request has been answered.")
        return
    permit = partial(Project.permit, request=requests[0].id)
    answer = partial(services.work.change, permit, session.id)
    await services.app.push_screen(PermissionScreen(TITLES[session.agent], requests[0], answer))
