"""The preview of an export: what is included or left out, and any possible secrets."""

from collections.abc import Callable, Iterator
from functools import partialmethod

from rich.cells import chop_cells

from turntree.core.api.sharing import Outgoing

from ...base import formats
from ...base.app import app_of, ink
from ...widgets.dialogs import TextDialog
from ...widgets.lines import BOLD, PLAIN, Line


class OutgoingScreen(TextDialog):
    """The preview of an export or push. `send` is called with whether to redact secrets."""

    SCOPES = ("outgoing", *TextDialog.SCOPES)

    def __init__(self, outgoing: Outgoing, send: Callable[[bool], object]) -> None:
        super().__init__("Export")
        self._outgoing, self._send = outgoing, send
        if not outgoing.undecided:
            self.SCOPES = TextDialog.SCOPES

    def lines(self, width: int) -> Iterator[Line]:
        outgoing, style = self._outgoing, ink(self)
        rows = [(outgoing.summary, BOLD), (f"To: {formats.place(outgoing.destination)}", PLAIN)]
        if outgoing.undecided:
            key = app_of(self).keymap.key
            redact = "masks the possible secrets, and leaves out files that hold one."
            rows += [
                ("", PLAIN),
                (f"{key('outgoing.redact')} {redact}", style.accent),
                (f"{key('outgoing.allow_secrets')} sends them as they are.", style.accent),
            ]
        for section in outgoing.sections(redact=False):
            rows += [("", PLAIN), (section.heading, style.error if section.alarming else BOLD)]
            rows += [(f"  {'  '.join(filter(None, row))}", PLAIN) for row in section.rows]
        for text, colour in rows:
            for piece in chop_cells(text or " ", max(width, 2)):
                yield [(piece, colour)], ()

    def _leave(self, redact: bool) -> None:
        self.action_close()
        self._send(redact)

    action_confirm = action_redact = partialmethod(_leave, redact=True)
    action_allow_secrets = partialmethod(_leave, redact=False)
