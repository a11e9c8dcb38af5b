"""The help dialog: the keys that work where the focus is."""

from collections.abc import Sequence
from itertools import groupby

from ..base.actions import Offer
from ..base.app import BaseApp, glyphs, ink
from ..widgets.dialogs import TextDialog
from ..widgets.lines import BOLD, PLAIN, Line, Part


class HelpScreen(TextDialog):
    def __init__(self, app: BaseApp, offers: Sequence[Offer]) -> None:
        style = ink(app)
        lines: list[Line] = []
        ordered = sorted(offers, key=lambda offer: not offer.group.in_palette)
        for group, members in groupby(ordered, lambda offer: offer.group):
            lines.append(([(group.title, BOLD)], ()))
            for offer in members:
                keys, reason = " ".join(offer.keys), offer.why_not
                if not app.keymap.keys(offer.id) and group.in_palette:
                    keys = f"find with {app.keymap.key('app.palette')}"
                words: list[Part] = [(offer.action.title, style.muted if reason else PLAIN)]
                if reason:
                    words.append((f" {glyphs(app).separator} {reason}", style.faint))
                if keys:
                    colour = style.key if offer.keys else style.muted
                    lines.append(([(f"{keys:>17}  ", colour), *words], ()))
            lines.append(((), ()))
        if any(offer.group.scope == "timeline" for offer in offers):
            lines += _legend(app)
        super().__init__("Keys", lines)


def _legend(app: BaseApp) -> list[Line]:
    drawn = glyphs(app).graph
    meanings = [
        (drawn.current, "The current position"),
        *((node, f"A {kind} checkpoint") for kind, node in drawn.nodes.items()),
        (f"{glyphs(app).failed}3", "Three files were deleted"),
    ]
    rows = [([(f"{sign:>17}  ", ink(app).accent), (words, PLAIN)], ()) for sign, words in meanings]
    return [([("In the graph", BOLD)], ()), *rows]
