"""Drawing a document, and keeping the scroll position as estimated heights become exact."""

import re
from bisect import bisect_right
from itertools import accumulate

from rich.cells import cell_len
from rich.segment import Segment
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from turntree.core.text import legible

from ...base.app import app_of, glyphs, ink
from ...base.threads import off_thread
from ..lines import LineView
from .document import Canvas, Document, Place, Row
from .spans import breaks

_UNSEEN_CHANGE = 0.005
"""A change of height too small to be worth drawing the scroll bar again."""


class Viewport(LineView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Viewport { overflow-x: hidden; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """

    class Moved(Message):
        """Posted when the cursor moves to another row."""

    def __init__(self) -> None:
        super().__init__()
        self._document: Document | None = None
        self._notice = ""
        self._pattern: re.Pattern[str] | None = None
        self._cursor = Place(0, 0)
        # The blocks that `_starts` takes account of. Threads add to the document's at any time.
        self._measured: dict[int, list[Row]] = {}
        self._starts = [0]
        self._placing = False
        self._preparing = False
        self._unmoved = False
        """True until the user moves in this document."""

    @property
    def canvas(self) -> Canvas:
        return Canvas(ink(self), glyphs(self), max(self.scrollable_content_region.width - 1, 8))

    @property
    def row(self) -> Row | None:
        return self._row_at(self._cursor)

    @property
    def target(self) -> object:
        return self.row.target if self.row else None

    @property
    def _height(self) -> int:
        return max(self.scrollable_content_region.height, 1)

    def _clear(self, notice: str) -> None:
        self._document, self._notice = None, notice
        self._measured, self._starts, self._cursor = {}, [0], Place(0, 0)
        self.virtual_size = Size(0, 0)
        self._scroll(0)
        self.refresh()

    def _opening_line(self) -> int:
        """Where on the screen to put the row that a document opens at."""
        return self._height // 3

    def _present(self, document: Document, cursor: Place, line: int | None = None) -> None:
        """Show a document with its cursor on this line of the screen, or as near as can be."""
        self._document, self._unmoved = document, line is None
        line = self._opening_line() if line is None else line
        self._measure(document)
        self._cursor = self._clamp(cursor)
        line = max(min(line, self._height - 1), self._covered(self._cursor))
        self._scroll(self._offset(self._cursor) - line)
        self.refresh()
        self.post_message(self.Moved())

    def _measure(self, document: Document) -> None:
        self._measured = measured = document.laid_out.copy()
        heights = (
            len(measured[index]) if index in measured else block.estimate
            for index, block in enumerate(document.blocks)
        )
        self._starts = [0, *accumulate(heights)]
        size = Size(0, self._starts[-1])
        if (
            min(size.height, self.virtual_size.height) > self._height
            and self.show_vertical_scrollbar
        ):
            # The scroll bar stays, so the screen need not be laid out again.
            self.set_reactive(Viewport.virtual_size, size)
            bar = self.vertical_scrollbar
            if abs(bar.window_virtual_size - size.height) > size.height * _UNSEEN_CHANGE:
                bar.window_virtual_size = size.height
        else:
            self.virtual_size = size

    def _scroll(self, y: int) -> None:
        self._placing = True
        self.scroll_to(y=y, animate=False, force=True)
        self._placing = False

    def _offset(self, place: Place) -> int:
        return self._starts[place.block] + place.row

    def _place(self, offset: int) -> Place:
        offset = max(min(offset, self._starts[-1] - 1), 0)
        block = bisect_right(self._starts, offset) - 1
        return Place(block, offset - self._starts[block])

    def _clamp(self, place: Place) -> Place:
        height = self._starts[place.block + 1] - self._starts[place.block]
        return Place(place.block, min(place.row, height - 1))

    def _row_at(self, place: Place) -> Row | None:
        rows = self._measured.get(place.block, ())
        return rows[place.row] if place.row < len(rows) else None

    def _covered(self, place: Place) -> bool:
        """Whether a sticky heading would hide this place if it were at the top of the screen."""
        return bool(self._document and self._document.blocks[place.block].sticky and place.row)

    @property
    def _cursor_line(self) -> int:
        return self._offset(self._cursor) - self.scroll_offset.y

    def _move_cursor(self, offset: int) -> None:
        if self._document is None:
            return
        self._unmoved = False
        self.refresh_line(self._offset(self._cursor))
        self._cursor = self._place(offset)
        offset = self._offset(self._cursor)
        highest, lowest = offset - self._height + 1, offset - self._covered(self._cursor)
        self._scroll(min(max(self.scroll_offset.y, highest), lowest))
        self.refresh_line(offset)
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._document is None:
            return
        top = round(new_value)
        if not self._placing:
            self._unmoved = False
            first = top + self._covered(self._place(top))
            offset = self._offset(self._cursor) if self.has_focus else first
            self._cursor = self._place(min(max(offset, first), top + self._height - 1))
            self.post_message(self.Moved())
        if not self._preparing and not self._is_painted(top):
            self._preparing = True
            app_of(self).spawn(self, self._prepare)

    def _is_painted(self, top: int) -> bool:
        near = range(top - self._height // 2, top + self._height * 3 // 2)
        rows = (self._row_at(self._place(offset)) for offset in near)
        return all(row is not None and row.strip is not None for row in rows)

    async def _prepare(self) -> None:
        try:
            while (document := self._document) and not self._is_painted(self.scroll_offset.y):
                top = self._place(self.scroll_offset.y)
                await off_thread(document.prepare, top, self._height * 3)
                if document is self._document:
                    top = self._place(self.scroll_offset.y)
                    self._measure(document)
                    self._cursor = self._clamp(self._cursor)
                    self._scroll(self._offset(self._clamp(top)))
                    self.refresh()
        finally:
            self._preparing = False

    def render_line(self, y: int) -> Strip:
        colours, width = ink(self), self.scrollable_content_region.width
        offset = self.scroll_offset.y + y
        if self._document is None:
            return self._notice_line(y, width).apply_style(colours.text)
        place = self._place(offset)
        if y == 0 and self._covered(place):
            place = Place(place.block, 0)
        row = self._row_at(place) if offset < self._starts[-1] else None
        if row is None or row.strip is None:
            return Strip.blank(width, colours.text)
        base, margin = colours.text, Segment(" ")
        if place == self._cursor and self.has_focus:
            base += colours.cursor
            margin = Segment(glyphs(self).cursor, colours.accent)
        strip = Strip([margin, *self._mark_matches(row.strip)])
        if base.reverse:  # each colour would become a background
            strip = Strip(Segment.remove_color(strip))
        return strip.adjust_cell_length(width).apply_style(base)

    def _notice_line(self, y: int, width: int) -> Strip:
        lines = [
            line[start:end].strip()
            for line in legible(self._notice).expandtabs().split("\n")
            for start, end in breaks(line, max(width - 4, 8))
        ]
        index = y - max((self._height - len(lines)) // 3, 0)
        text = lines[index] if 0 <= index < len(lines) else ""
        centred = " " * ((width - cell_len(text)) // 2) + text
        return Strip([Segment(centred, ink(self).muted)]).adjust_cell_length(width)

    def _mark_matches(self, strip: Strip) -> Strip:
        text = strip.text
        for match in self._pattern.finditer(text) if self._pattern else ():
            start, end = cell_len(text[: match.start()]), cell_len(text[: match.end()])
            marked = Strip([Segment(match[0], ink(self).match)])
            strip = Strip.join([strip.crop(0, start), marked, strip.crop(end)])
        return strip
