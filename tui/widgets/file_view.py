"""One version of a file, with line numbers and syntax colours."""

import re
from collections.abc import Sequence
from functools import partial

from rich.segment import Segment

from turntree.core.objects import diff
from turntree.core.objects.snapshots import Entry, EntryKind
from turntree.core.objects.store import ObjectStore
from turntree.core.text import byte_size, legible_name

from .diff.words import abridge
from .pager import Block, Look, Row, Source
from .pager.spans import breaks, coloured, readable
from .pager.syntax import Highlighter, lexer_for

LINES_PER_BLOCK = 200


def read_file(store: ObjectStore, path: str, entry: Entry) -> "Listing | str":
    """A text file's lines, or a few words on anything else."""
    if entry.kind is EntryKind.SYMLINK:
        target = diff.content(store, entry).decode(errors="surrogateescape")
        return f"A symlink to {legible_name(target)}"
    size = diff.size(store, entry)
    if sides := diff.texts(store, None, entry):
        return Listing(path, diff.split_lines(sides[1])) if size else "An empty file."
    return f"{'Too large to show' if size > diff.HUGE else 'A binary file'}: {byte_size(size)}."


class Listing(Source):
    """Each row's target is its line's number."""

    def __init__(self, path: str, lines: Sequence[bytes]) -> None:
        self.lines = lines
        self.syntax = Highlighter(lines, lexer_for(path))

    def margin(self, look: Look, index: int, first_row: bool) -> list[Segment]:
        """What goes beside a line. It is as wide for every line."""
        return []

    def open_at(self, line: int) -> None:
        index = min(line, len(self.lines)) - 1
        self.start = index - index % LINES_PER_BLOCK, index

    def blocks(self) -> list[Block]:
        return [_Lines(self, first) for first in range(0, len(self.lines), LINES_PER_BLOCK)]


class _Lines(Block):
    def __init__(self, listing: Listing, first: int) -> None:
        self.key = self._first = first
        self._listing = listing
        self._lines = listing.lines[first : first + LINES_PER_BLOCK]
        self.estimate = len(self._lines)

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(readable(line)) for line in self._lines)

    def rows(self, look: Look) -> list[Row]:
        digits = max(len(str(len(self._listing.lines))), 2)
        room = (
            look.width - digits - 2 - Segment.get_line_length(self._listing.margin(look, 0, True))
        )
        rows = []
        for index, line in enumerate(self._lines, self._first):
            whole = readable(line)
            text = abridge(whole, None, look.glyphs.ellipsis)
            for start, end in breaks(text, room):
                paint = partial(self._paint, look, digits, index, text, start, end)
                rows.append(Row(paint, "" if start else whole, index, target=index + 1))
        return rows

    def _paint(
        self, look: Look, digits: int, index: int, text: str, start: int, end: int
    ) -> list[Segment]:
        spans = self._listing.syntax.spans(index, look.ink)
        return [
            *self._listing.margin(look, index, not start),
            Segment(f"{'' if start else index + 1:>{digits}}  ", look.ink.faint),
            *coloured(text, start, end, look.ink.faint.without_color, spans),
        ]
