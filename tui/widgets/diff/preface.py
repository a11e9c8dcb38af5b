"""Words above a diff, for what its files cannot show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

from rich.cells import cell_len
from rich.style import Style

from turntree.core.model.remarks import Remark

from ..lines import Part
from ..pager import Block, Canvas, Row
from ..pager.spans import breaks, spread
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
        for order, row in zip(count(), self._rows(canvas)):
            row.order = order
            yield row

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


def wrapped_rows(canvas: Canvas, lead: Part, words: str, style: Style) -> Iterator[Row]:
    """Rows that hold all of the words, indented under the first."""
    indent = " " * cell_len(lead[0]), style
    for start, end in breaks(words, canvas.width - len(indent[0])):
        parts = [indent if start else lead, (words[start:end], style)]
        yield Row(partial(spread, canvas, parts), words[start:end])
