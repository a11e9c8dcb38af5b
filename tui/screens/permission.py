"""An agent's request for permission, in full."""

from collections.abc import Callable, Iterator

from textual.widget import Widget

from turntree.core.model.permissions import spell_out
from turntree.core.model.reports import Answer, Output

from ..widgets.lines import PLAIN, Page
from ..widgets.output import wrapped
from .dialogs import Dialog


class PermissionScreen(Dialog):
    """It opens only on a key, so that nothing typed for another screen can answer it."""

    SCOPES = ("permission", "dialog")

    def __init__(self, agent: str, request: Output, then: Callable[[Answer], object]) -> None:
        asker = f"A subagent of {agent}" if request.subagent else agent
        super().__init__(f"{asker} asks to use {request.tool}")
        self._text, self._then = spell_out(request), then
        self._page = Page()

    def body(self) -> Iterator[Widget]:
        yield self._page

    def on_resize(self) -> None:
        lines = wrapped(self, self._text, min(84, self.size.width * 96 // 100) - 6)
        self._page.styles.height = len(lines)
        self._page.show([([(line, PLAIN)], ()) for line in lines])
        if len(lines) > self.size.height * 6 // 10:
            self.query_one(".dialog").border_subtitle = f"{len(lines):,} lines: scroll to read all"

    def _answer(self, answer: Answer) -> None:
        self.action_close()
        self._then(answer)

    def action_allow(self) -> None:
        self._answer(Answer.ALLOW)

    def action_deny(self) -> None:
        self._answer(Answer.DENY)

    def action_always(self) -> None:
        self._answer(Answer.ALWAYS)
