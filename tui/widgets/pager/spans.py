"""Wrapping, shortening and colouring text by terminal cell."""

from collections.abc import Sequence
from itertools import pairwise

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from turntree.core.text import legible

from .. import lines
from ..lines import width_of
from .document import Canvas

Span = tuple[int, int, Style]
Part = tuple[str, Style | None]

TAB = 4


def readable(data: bytes) -> str:
    """A line of a file as it is drawn, without its ending."""
    text = data.removesuffix(b"\n").removesuffix(b"\r").decode(errors="surrogateescape")
    return legible(text).replace("\ufeff", "\\ufeff").expandtabs(TAB)


def breaks(text: str, width: int) -> list[tuple[int, int]]:
    """The ranges that a line wraps into, split after a space where one is near the edge."""
    width = max(width, 2)
    found: list[tuple[int, int]] = []
    start = 0
    while True:
        piece = text[start : start + width]
        if not piece.isascii():
            piece = chop_cells(text[start : start + width * 4], width)[0]
        if start + len(piece) >= len(text):
            return [*found, (start, len(text))]
        end = start + (piece.rfind(" ", len(piece) * 2 // 3) + 1 or len(piece) or 1)
        found.append((start, end))
        start = end


def wrapped(lead: lines.Part, words: lines.Part, width: int) -> list[lines.Line]:
    """Lines that hold all of the words, indented to follow `lead`."""
    (text, style), indent = words, (" " * cell_len(lead[0]), lead[1])
    pieces = breaks(text, width - len(indent[0]))
    return [([indent if start else lead, (text[start:end], style)], ()) for start, end in pieces]


def coloured(text: str, start: int, end: int, base: Style, spans: Sequence[Span]) -> list[Segment]:
    """Style `text[start:end]`. Later spans override earlier ones."""
    spans = [span for span in spans if span[0] < end and span[1] > start]
    cuts = sorted({start, end, *(at for span in spans for at in span[:2] if start < at < end)})
    return [
        Segment(text[left:right], sum((on for a, b, on in spans if a <= left < b), base))
        for left, right in pairwise(cuts)
    ]


def shorten(text: str, width: int, ellipsis: str, *, keep_end: bool = False) -> str:
    if cell_len(text) <= max(width, 0):
        return text
    room = max(width - len(ellipsis), 2)
    if keep_end:
        return ellipsis + chop_cells(text[::-1][: room * 4], room)[0][::-1]
    return chop_cells(text[: room * 4], room)[0] + ellipsis


def spread(
    canvas: Canvas,
    left: Sequence[Part],
    right: Sequence[Part] = (),
    base: Style | None = None,
    filler: Part = (" ", None),
) -> list[Segment]:
    """A full-width row of left and right parts. The last left part is truncated to fit."""
    *fixed, (text, style) = left
    room = canvas.width - width_of((*fixed, *right))
    text = shorten(text, room, canvas.glyphs.ellipsis)
    parts = (*fixed, (text, style), (filler[0] * (room - cell_len(text)), filler[1]), *right)
    return list(Segment.apply_style((Segment(*part) for part in parts), base))
