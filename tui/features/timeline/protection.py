"""The dialog that lists what is not protected, and why."""

from collections.abc import Iterator

from rich.style import Style

from turntree.core.model.guarded import Protection
from turntree.core.model.protection import guarded_words, warning_lines
from turntree.core.text import byte_size, legible_name

from ...base.app import glyphs, ink
from ...widgets.dialogs import TextDialog
from ...widgets.lines import BLANK, BOLD, PLAIN, Line
from ...widgets.pager.spans import wrapped


def guarded_budget(protection: Protection) -> str:
    used, budget = byte_size(protection.stored_bytes), byte_size(protection.budget_bytes)
    return f"Guarded files take {used} of a {budget} budget (storage.guarded_mb)."


class ProtectionScreen(TextDialog):
    def __init__(self, protection: Protection) -> None:
        super().__init__("What is protected")
        self._protection = protection

    def lines(self, width: int) -> Iterator[Line]:
        style, glyph, protection = ink(self), glyphs(self), self._protection

        def paragraph(sign: str, words: str, colour: Style) -> list[Line]:
            return wrapped((f"{sign} ", colour), (words, colour), width)

        yield BLANK
        yield from paragraph(glyph.ok, guarded_words(protection), style.added)
        yield from paragraph(" ", guarded_budget(protection), PLAIN)
        if warnings := list(warning_lines(protection)):
            yield from (BLANK, ([("Could be lost for good", BOLD)], ()))
        for words in warnings:
            yield from paragraph(glyph.warning, words, style.warning)
        if protection.rebuildable:
            yield from (
                BLANK,
                ([("Not saved, as they can be rebuilt (recording.rebuildable)", BOLD)], ()),
            )
            folders = ", ".join(legible_name(each.path) for each in protection.rebuildable)
            yield from paragraph(glyph.rebuildable, folders, style.muted)
        yield BLANK
