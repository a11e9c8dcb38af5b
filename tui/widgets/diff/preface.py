"""Words above a diff, for what its files cannot show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from rich.style import Style

from turntree.core.model.remarks import Remark, Severity

from ..lines import Part
from ..pager import Block, Canvas, Row
from ..pager.spans import spread, wrapped
from ..remarks import sign_of
from .state import FileRow

MOST_SHOWN = 30
"""A long range can hold hundreds of commits, which would bury its files."""


@dataclass(frozen=True)
class Preface:
    remarks: tuple[Remark, ...]
    hint: str = ""
    """How to get back what was destroyed. It follows the remarks that say so."""

    def block(self, *, in_full: bool) -> Block:
        short = not in_full and len(self.remarks) > MOST_SHOWN + 1
        return _PrefaceBlock(self, MOST_SHOWN if short else len(self.remarks))


class _PrefaceBlock(Block):
    key = ("preface",)

    def __init__(self, preface: Preface, shown: int) -> None:
        self._preface, self._shown = preface, shown

    def rows(self, canvas: Canvas) -> Iterator[Row]:
        return numbered(self._rows(canvas))

    def _rows(self, canvas: Canvas) -> Iterator[Row]:
        ink, remarks = canvas.ink, self._preface.remarks
        shown = remarks[: self._shown]
        harmful = [each for each in shown if each.severity >= Severity.DESTRUCTIVE]
        for remark in shown:
            sign, style = sign_of(remark.severity, ink, canvas.glyphs)
            yield from wrapped_rows(canvas, (f"{sign} ", style), remark.words, style)
            if self._preface.hint and harmful and remark is harmful[-1]:
                yield from wrapped_rows(canvas, ("  ", ink.muted), self._preface.hint, ink.accent)
        if hidden := len(remarks) - self._shown:
            more = Row.of((f"{canvas.glyphs.folded} {hidden:,} more", ink.muted))
            more.target = FileRow(None)
            yield more
        yield Row(list)


def numbered(rows: Iterator[Row]) -> Iterator[Row]:
    for order, row in enumerate(rows):
        row.order = order
        yield row


def wrapped_rows(canvas: Canvas, lead: Part, words: str, style: Style) -> Iterator[Row]:
    for parts, _ in wrapped(lead, (words, style), canvas.width):
        yield Row(partial(spread, canvas, parts), parts[-1][0])
