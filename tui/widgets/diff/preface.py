"""Words above a diff, for what its files cannot show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from rich.style import Style

from turntree.core.model.remarks import Remark

from ..lines import Part
from ..pager import Block, Canvas, Row
from ..pager.spans import spread, wrapped
from ..remarks import sign_of
from .state import FileRow

SHORT_LIST = 6


@dataclass(frozen=True)
class Preface:
    remarks: tuple[Remark, ...]
    hint: str = ""

    def block(self, *, in_full: bool) -> Block:
        short = not in_full and len(self.remarks) > SHORT_LIST + 1
        return _PrefaceBlock(self, SHORT_LIST if short else len(self.remarks))


class _PrefaceBlock(Block):
    key = ("preface",)

    def __init__(self, preface: Preface, shown: int) -> None:
        self._preface, self._shown = preface, shown

    def rows(self, canvas: Canvas) -> Iterator[Row]:
        return numbered(self._rows(canvas))

    def _rows(self, canvas: Canvas) -> Iterator[Row]:
        ink, remarks = canvas.ink, self._preface.remarks
        for remark in remarks[: self._shown]:
            sign, style = sign_of(remark.severity, ink, canvas.glyphs)
            yield from wrapped_rows(canvas, (f"{sign} ", style), remark.words, style)
        if hidden := len(remarks) - self._shown:
            more = Row.of((f"{canvas.glyphs.folded} {hidden:,} more", ink.muted))
            more.target = FileRow(None)
            yield more
        if self._preface.hint:
            yield from wrapped_rows(canvas, ("  ", ink.muted), self._preface.hint, ink.accent)
        yield Row(list)


def numbered(rows: Iterator[Row]) -> Iterator[Row]:
    for order, row in enumerate(rows):
        row.order = order
        yield row


def wrapped_rows(canvas: Canvas, lead: Part, words: str, style: Style) -> Iterator[Row]:
    for parts, _ in wrapped(lead, (words, style), canvas.width):
        yield Row(partial(spread, canvas, parts), parts[-1][0])
