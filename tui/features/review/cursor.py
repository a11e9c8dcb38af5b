"""The review's cursor and selection, and marking what a decision would apply to."""

from collections.abc import Sequence
from enum import Enum, auto

from rich.segment import Segment
from rich.style import Style
from textual.cache import LRUCache
from textual.geometry import Region
from textual.strip import Strip

from ...base.app import glyphs, ink
from ...widgets.pager import Block, Pager, Row, Source
from ...widgets.pager.document import Place
from .state import END, Position, RowKind


class Blocks(Source):
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks

    def blocks(self) -> Sequence[Block]:
        return self._blocks


class _Mark(Enum):
    NONE = auto()
    OUTLINED = auto()
    SELECTED = auto()


class HunkCursor(Pager[Blocks]):
    def __init__(self) -> None:
        super().__init__()
        self._anchor: Place | None = None
        """Where the selection began."""
        self._outlined: str | None = None
        self._drawn: LRUCache[tuple[Row, _Mark, int, object], Strip] = LRUCache(1024)

    @property
    def position(self) -> Position:
        return self.target if isinstance(self.target, Position) else END

    @property
    def selecting(self) -> bool:
        return self._anchor is not None and self._anchor.block == self._cursor.block

    def toggle_selection(self) -> None:
        self._anchor = None if self.selecting else self._cursor
        self.refresh()
        self.post_message(self.Moved())

    def select_from(self, at: Position) -> None:
        """Begin a selection at another line of the cursor's file."""
        rows = self._measured[self._cursor.block]
        row = next(number for number, row in enumerate(rows) if row.target is at)
        self._move_cursor(self._starts[self._cursor.block] + row)
        self.toggle_selection()

    def selected(self) -> list[Position]:
        """The lines from where the selection began to the cursor."""
        if self._anchor is None or not self.selecting:
            return []
        first, last = sorted((self._anchor.row, self._cursor.row))
        positions = (row.target for row in self._measured[self._anchor.block][first : last + 1])
        lines = {id(at): at for at in positions if isinstance(at, Position) and at.line}
        return list(lines.values())

    def changed_lines(self) -> list[Position]:
        """The added and removed lines of the hunk under the cursor."""
        positions = (row.target for row in self._measured[self._cursor.block])
        changed = (at for at in positions if isinstance(at, Position) and at.change is not None)
        return [at for at in changed if at.hunk_id == self.position.hunk_id]

    def next_change(self) -> Position | None:
        """The file's first changed line after the selection."""
        block, last = max(self._anchor or self._cursor, self._cursor)
        rows = self._measured[block]
        later = (row.target for row in rows[last + 1 :] if row.target is not rows[last].target)
        return next(
            (at for at in later if isinstance(at, Position) and at.change is not None), None
        )

    def _move_cursor(self, offset: int) -> None:
        if self.selecting and (anchor := self._anchor):  # a selection stays in its file
            start, end = self._starts[anchor.block : anchor.block + 2]
            offset = max(min(offset, end - 1), start + 1)
            self.refresh()
        super()._move_cursor(offset)

    def on_viewport_moved(self) -> None:
        if self._anchor and not self.selecting:  # the cursor has left the file
            self._anchor = None
            self.refresh()
        if self._outlined != self._decided_on:
            self._outlined = self._decided_on
            self.refresh()

    @property
    def _decided_on(self) -> str | None:
        """The id of the hunk, or the path of the file, that a decision would apply to."""
        at = self.position
        return at.path if at.kind is RowKind.FILE else at.hunk_id

    def render_lines(self, crop: Region) -> list[Strip]:
        """Keep each row's strip. Textual keeps them by screen line, which an accept changes."""
        if self._document is None:
            return super().render_lines(crop)
        width, top, focused = self.size.width, self.scroll_offset.y, self.has_focus
        first, last = sorted((self._anchor or self._cursor, self._cursor))
        decided_on = self._decided_on
        filters, background = self.get_line_filters(), self.background_colors[1]
        strips = []
        for y in crop.line_range:
            place, mark = self._place(top + y), _Mark.NONE
            if y == 0 and self._covered(place):
                place = Place(place.block, 0)
            row = self._row_at(place) if top + y < self._starts[-1] else None
            if row is None or row.strip is None:
                strip = Strip.blank(width, ink(self).text)
            else:
                if focused and first <= place <= last:
                    mark = _Mark.SELECTED
                elif focused and not self._anchor and self._is_outlined(row, decided_on):
                    mark = _Mark.OUTLINED
                if (key := (row, mark, width, self._pattern)) not in self._drawn:
                    self._drawn[key] = self._draw(row.strip, mark, width)
                strip = self._drawn[key]
            for each in filters:
                strip = strip.apply_filter(each, background)
            strips.append(strip.crop(*crop.column_span))
        return strips

    @staticmethod
    def _is_outlined(row: Row, decided_on: str | None) -> bool:
        at = row.target
        return bool(isinstance(at, Position) and at.hunk and decided_on in (at.hunk.id, at.path))

    def _draw(self, strip: Strip, mark: _Mark, width: int) -> Strip:
        colours, glyph = ink(self), glyphs(self)
        margin = {_Mark.SELECTED: glyph.cursor, _Mark.OUTLINED: glyph.vertical}.get(mark, " ")
        strip = Strip([Segment(margin, colours.accent), *self._mark_matches(strip)])
        strip, base, over = strip.adjust_cell_length(width), colours.text, None
        if mark is _Mark.SELECTED:
            base += colours.cursor
            if base.reverse:  # each colour would become a background
                strip = Strip(Segment.remove_color(strip))
            else:  # or a line's own red or green would hide it
                over = Style(bgcolor=base.bgcolor)
        return Strip(Segment.apply_style(strip, base, over), width).simplify()
