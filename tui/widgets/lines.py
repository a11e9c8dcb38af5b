"""Lists and bars drawn on the Line API, from plain text and styles. Nothing is read as markup."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.cache import LRUCache
from textual.dom import DOMNode
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ..base.app import glyphs, ink

Part = tuple[str, Style]
Parts = Sequence[Part]
Line = tuple[Parts, Parts]
"""A line's left-aligned and right-aligned parts. The left side is truncated first."""

BLANK: Line = (), ()
PLAIN = Style.null()
BOLD = Style(bold=True)
ROWS_AROUND_CURSOR = 2


def width_of(parts: Iterable[tuple[str, object]]) -> int:
    return sum(cell_len(text) for text, _ in parts)


def shorten(parts: Parts, width: int, ellipsis: str) -> list[Part]:
    if width_of(parts) <= width:
        return list(parts)
    kept: list[Part] = []
    for text, style in parts:
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, width - 1) + ellipsis, style)] if width > 0 else []
        kept.append((text, style))
        width -= cell_len(text)
    return kept


def draw(widget: Widget, line: Line, width: int, under: Style = PLAIN) -> Strip:
    ellipsis, base = glyphs(widget).ellipsis, ink(widget).text + under
    right = shorten(line[1], max(width - min(width_of(line[0]), 16), 0), ellipsis)
    left = shorten(line[0], width - width_of(right), ellipsis)
    parts = [*left, (" " * (width - width_of(left) - width_of(right)), PLAIN), *right]
    # In reverse video each text colour would become a different background.
    styled = [
        Segment(text, base + (style.without_color if under.reverse else style))
        for text, style in parts
        if text
    ]
    return Strip(styled, width).simplify()


def joined(node: DOMNode, parts: Parts) -> list[Part]:
    """The parts that have text, with a dot between each two."""
    dot = (f" {glyphs(node).separator} ", ink(node).faint)
    return [each for part in parts if part[0] for each in (dot, part)][1:]


class Bar(Widget):
    """A few lines that do not scroll. It writes to the terminal only when they change."""

    DEFAULT_CSS = "Bar { height: 1; }"
    ALLOW_SELECT = False
    _drawn: Sequence[Line] = ()

    def lines(self) -> Sequence[Line]:
        raise NotImplementedError

    def background_style(self) -> Style:
        return PLAIN

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        before, self._drawn = self._drawn, self.lines()
        if before == self._drawn:
            return
        if len(before) == len(self._drawn) == 1 and self.size.width:
            # A cursor key can change one word of the footer, and SSH need not carry the rest.
            start, end = _differing_cells(self._strip(before[0]), self._strip(self._drawn[0]))
            self.refresh(Region(start, 0, end - start, 1))
        else:
            self.refresh()

    def _strip(self, line: Line) -> Strip:
        return draw(self, line, self.size.width, self.background_style())

    def render_line(self, y: int) -> Strip:
        self._drawn = self._drawn or self.lines()
        return self._strip(self._drawn[y] if y < len(self._drawn) else BLANK)


def _differing_cells(old: Strip, new: Strip) -> tuple[int, int]:
    """Where two strips of one width begin to differ, and where they agree again."""

    def shared(first: Iterable[Segment], second: Iterable[Segment]) -> int:
        same = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
        return sum(segment.cell_length for segment, _ in same)

    start = shared(old, new)
    return start, max(start, new.cell_length - shared(reversed(old), reversed(new)))


class LineView(ScrollView):
    """The base of the scrolling widgets that draw their own lines."""

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # Textual skips a hidden scrollbar, which would then appear at the top.
        self.vertical_scrollbar.position = new_value


class LineList(LineView, can_focus=True, inherit_bindings=False):
    """A list with a cursor. Only visible rows are rendered."""

    DEFAULT_CSS = "LineList { overflow: hidden auto; scrollbar-size-vertical: 1; }"
    ALLOW_SELECT = False
    SCOPES: tuple[str, ...] = ("move",)
    ROW_HEIGHT = 1
    if_empty = ""

    class Chosen(Message):
        """A row was double-clicked."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.count = 0
        self.cursor = 0
        self.moved: Callable[[], object] = lambda: None
        """Called when the user has moved the cursor."""
        self._height = 0
        self._strips: LRUCache[tuple[int, int, Style], Strip] = LRUCache(512)

    def row(self, index: int, width: int) -> Sequence[Line]:
        """A row's `ROW_HEIGHT` lines."""
        raise NotImplementedError

    def placeholder(self) -> Sequence[Parts]:
        """The text to show when there are no rows."""
        return [[(f" {self.if_empty}", ink(self).muted)]] if self.if_empty else ()

    def cursor_style(self) -> Style:
        """The cursor's style: dim without the focus, unless a text box drives the list."""
        blurred = self.can_focus and not self.has_focus
        return ink(self).blurred_cursor if blurred else ink(self).cursor

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def render_lines(self, crop: Region) -> list[Strip]:
        # Here rather than on Resize, which comes only after a frame at the wrong place.
        if self._height != self.size.height:
            self._height = self.size.height
            self._reveal()
        return super().render_lines(crop)

    def set_rows(self, count: int, cursor: int | None = None) -> None:
        # A row that appears just below the cursor would otherwise be out of sight.
        end_in_sight = self.scroll_offset.y + self.size.height >= self.count * self.ROW_HEIGHT
        grew_at_cursor = end_in_sight and self.cursor + 1 == self.count < count
        self.count = count
        self.virtual_size = Size(0, count * self.ROW_HEIGHT)
        self.redraw()
        if cursor is not None or self.cursor >= count:
            self.place_cursor(self.cursor if cursor is None else cursor)
        if grew_at_cursor:
            self._reveal(rows_below=1)

    def redraw(self) -> None:
        self._strips.clear()
        self.refresh()

    def place_cursor(self, index: int) -> None:
        previous, self.cursor = self.cursor, max(0, min(index, self.count - 1))
        if not self._reveal():
            for row in (previous, self.cursor):
                self.refresh_lines(row * self.ROW_HEIGHT, self.ROW_HEIGHT)

    def move_to(self, index: int) -> None:
        if max(0, min(index, self.count - 1)) != self.cursor:
            self.place_cursor(index)
            self.moved()

    def _reveal(self, rows_below: int = 0) -> bool:
        """Scroll to the cursor. Returns False if it was already visible."""
        height, top = self.size.height, self.cursor * self.ROW_HEIGHT
        margin = ROWS_AROUND_CURSOR if height > 7 * self.ROW_HEIGHT else 0
        bottom = top + self.ROW_HEIGHT + max(margin, rows_below * self.ROW_HEIGHT)
        wanted = min(max(self.scroll_offset.y, bottom - height), top - margin)
        wanted = max(0, min(wanted, self.virtual_size.height - height))
        if not height or wanted == self.scroll_offset.y:
            return False
        self.scroll_to(y=wanted, animate=False, immediate=True, force=True)
        self.refresh()
        return True

    def render_line(self, y: int) -> Strip:
        width, y = self.scrollable_content_region.width, y + self.scroll_offset.y
        index, part = divmod(y, self.ROW_HEIGHT)
        if index >= self.count:
            words = () if self.count else self.placeholder()
            return draw(self, (words[y] if y < len(words) else (), ()), width)
        under = self.cursor_style() if index == self.cursor else PLAIN
        if (strip := self._strips.get((y, width, under))) is None:
            left, right = self.row(index, width - 2)[part]
            gutter = (glyphs(self).cursor if under else " ", ink(self).accent)
            line = ((gutter, *left), (*right, (" ", PLAIN)))
            strip = self._strips[y, width, under] = draw(self, line, width, under)
        return strip

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            index = (offset.y + self.scroll_offset.y) // self.ROW_HEIGHT
            if index < self.count:
                self.move_to(index)
                if event.chain == 2:
                    self.post_message(self.Chosen())

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - max(1, self.size.height // self.ROW_HEIGHT - 1))

    def action_page_down(self) -> None:
        self.move_to(self.cursor + max(1, self.size.height // self.ROW_HEIGHT - 1))

    def action_top(self) -> None:
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(self.count - 1)


class FixedList(LineList):
    """A list of precomputed lines."""

    lines: Sequence[Line] = ()

    def show(self, lines: Sequence[Line], cursor: int = 0) -> None:
        self.lines = lines
        self.set_rows(len(lines), cursor)

    def row(self, index: int, width: int) -> Sequence[Line]:
        return [self.lines[index]]


class Page(FixedList):
    """Lines to read rather than to choose from: the keys scroll, and there is no cursor."""

    def cursor_style(self) -> Style:
        return PLAIN

    def move_to(self, index: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + index, animate=False, immediate=True)

    def action_top(self) -> None:
        self.move_to(-self.count)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
