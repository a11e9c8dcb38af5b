"""The preview of an export: what leaves, what stays, and what to do about possible secrets."""

from collections.abc import Callable, Iterator

from rich.cells import chop_cells

from turntree.core.features.sharing.outgoing import Outgoing

from .. import wording
from ..look import app_of, ink
from ..widgets.lines import BOLD, PLAIN, Line
from .dialogs import Reading


class OutgoingScreen(Reading):
    """`send` is told whether to redact."""

    SCOPES = ("outgoing", *Reading.SCOPES)

    def __init__(self, outgoing: Outgoing, send: Callable[[bool], object]) -> None:
        super().__init__("Export")
        self._outgoing, self._send = outgoing, send
        if not outgoing.undecided:
            self.SCOPES = Reading.SCOPES

    def lines(self, width: int) -> Iterator[Line]:
        outgoing, style = self._outgoing, ink(self)
        rows = [(outgoing.summary, BOLD), (f"To: {wording.place(outgoing.destination)}", PLAIN)]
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
        for text, look in rows:
            for piece in chop_cells(text or " ", max(width, 2)):
                yield [(piece, look)], ()

    def action_confirm(self) -> None:
        self._leave(redact=True)

    action_redact = action_confirm

    def action_allow_secrets(self) -> None:
        self._leave(redact=False)

    def _leave(self, redact: bool) -> None:
        self.action_close()
        self._send(redact)
