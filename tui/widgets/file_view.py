"""One version of a file, with line numbers and syntax colours."""

import re
from collections.abc import Sequence
from functools import partial

from rich.segment import Segment

from turntree.core.api.files import HUGE, Contents, split_lines
from turntree.core.model.files import Entry, EntryKind
from turntree.core.text import byte_size, legible_name

from .diff.words import abridge
from .pager import Block, Canvas, Row, Source
from .pager.spans import breaks, coloured, readable
from .pager.syntax import Highlighter, lexer_for

LINES_PER_BLOCK = 200


def read_file(contents: Contents, path: str, entry: Entry) -> "FileText | str":
    """A text file's lines, or a short description of any other kind of file."""
    if entry.kind is EntryKind.SYMLINK:
        target = contents.content(entry).decode(errors="surrogateescape")
        return f"A symlink to {legible_name(target)}"
    size = contents.size(entry)
    if sides := contents.texts(None, entry):
        return FileText(path, split_lines(sides[1])) if size else "An empty file."
    return f"{'Too large to show' if size > HUGE else 'A binary file'}: {byte_size(size)}."


class FileText(Source):
    """A file's lines as a pager source. Each row's target is its line number."""

    def __init__(self, path: str, lines: Sequence[bytes]) -> None:
        self.lines = lines
        self.syntax = Highlighter(lines, lexer_for(path))

    def margin(self, canvas: Canvas, index: int, first_row: bool) -> list[Segment]:
        """The margin beside a line. It must have the same width for every line."""
        return []

    def open_at(self, line: int) -> None:
        index = min(line, len(self.lines)) - 1
        self.start = index - index % LINES_PER_BLOCK, index

    def blocks(self) -> list[Block]:
        return [_Lines(self, first) for first in range(0, len(self.lines), LINES_PER_BLOCK)]


class _Lines(Block):
    def __init__(self, file: FileText, first: int) -> None:
        self.key = self._first = first
        self._file = file
        self._lines = file.lines[first : first + LINES_PER_BLOCK]
        self.estimate = len(self._lines)

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(readable(line)) for line in self._lines)

    def rows(self, canvas: Canvas) -> list[Row]:
        digits = max(len(str(len(self._file.lines))), 2)
        margin = Segment.get_line_length(self._file.margin(canvas, 0, True))
        room = canvas.width - digits - 2 - margin
        rows = []
        for index, line in enumerate(self._lines, self._first):
            whole = readable(line)
            text = abridge(whole, None, canvas.glyphs.ellipsis)
            for start, end in breaks(text, room):
                paint = partial(self._paint, canvas, digits, index, text, start, end)
                rows.append(Row(paint, "" if start else whole, index, target=index + 1))
        return rows

    def _paint(
        self, canvas: Canvas, digits: int, index: int, text: str, start: int, end: int
    ) -> list[Segment]:
        spans = self._file.syntax.spans(index, canvas.ink)
        return [
            *self._file.margin(canvas, index, not start),
            Segment(f"{'' if start else index + 1:>{digits}}  ", canvas.ink.faint),
            *coloured(text, start, end, canvas.ink.faint.without_color, spans),
        ]
