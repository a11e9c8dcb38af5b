"""The banner that says how to get back guarded files that the latest turn deleted."""

import os
from collections.abc import Sequence

from turntree.core.model.guarded import Harm
from turntree.core.text import legible_name

from ...base.app import glyphs, ink
from ...widgets.bars import Banner
from ...widgets.lines import PLAIN, Line, shorten
from ..controller import Controller, Services

LONGEST_PATH = 40


class Reminder(Controller):
    """It stays until the files are back, or a checkpoint follows the turn."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.banner = Banner()
        self._gone: list[str] = []
        self.signals.rows_shown.connect(self._update)

    def _update(self) -> None:
        listing = self.timeline.listing
        turn = listing.turn(listing.head) if listing.head and listing.holds(listing.head) else None
        gone = [
            loss.path
            for loss in (turn.losses if turn else ())
            if loss.harm is Harm.DELETED and not (loss.lost or loss.rebuildable)
            if not os.path.lexists(self.project.root / loss.path)
        ]
        if gone != self._gone:
            self._gone = gone
            self.banner.show(self._lines)

    def _lines(self) -> Sequence[Line]:
        if not self._gone:
            return []
        style, glyph = ink(self.app), glyphs(self.app)
        more = f" +{len(self._gone) - 1:,}" if len(self._gone) > 1 else ""
        room = min(LONGEST_PATH, max(self.app.size.width - 68 - len(more), 8))
        said = [
            (f" {glyph.warning} The agent deleted ", style.warning),
            *shorten([(legible_name(self._gone[0]), style.warning)], room, glyph.ellipsis),
            (f"{more}. ", style.warning),
            (f"Select its {glyph.warning} row and press ", PLAIN),
            (self.app.keymap.key("rework.revert"), style.key),
            (" to get it back.", PLAIN),
        ]
        return [(said, ())]
