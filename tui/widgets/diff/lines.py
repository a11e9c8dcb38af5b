"""A hunk's lines as rows, unified or side by side."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, zip_longest

from rich.cells import cell_len
from rich.segment import Segment

from turntree.core.api.files import split_lines
from turntree.core.model.files import Hunk, Line

from ..pager import Canvas
from ..pager.spans import Span, breaks, coloured, readable
from ..pager.syntax import LONG_LINE, Highlighter, lexer_for
from .words import abridge, best_shift, changed_words

BOTH_NUMBERS_WIDTH = 72
_CANDIDATES = 6

Painter = partial[list[Segment]]


class Sides:
    """A text file before and after."""

    def __init__(self, path: str, old: bytes, new: bytes) -> None:
        self.old, self.new = old, new
        old_lines, new_lines = split_lines(old), split_lines(new)
        lexer = lexer_for(path)
        self.old_syntax = Highlighter(old_lines, lexer)
        self.new_syntax = Highlighter(new_lines, lexer)
        self.digits = max(len(str(max(len(old_lines), len(new_lines)))), 2)
        self.endings = list(dict.fromkeys(filter(None, map(_endings, (old, new)))))
        """The line endings: one item, or the old and then the new if they differ."""


def _endings(data: bytes) -> str | None:
    lines, with_return = data.count(b"\n"), data.count(b"\r\n")
    if not lines:
        return None
    return "CRLF" if with_return == lines else "mixed endings" if with_return else "LF"


class DisplayLine:
    """One displayed line, and the lines on the other side of the diff that it may pair with."""

    __slots__ = ("index", "line", "others", "spans", "text")

    def __init__(self, line: Line, others: Sequence[Line], index: int, canvas: Canvas) -> None:
        self.line, self.others, self.index = line, others, index
        self.spans: list[Span] | None = None
        self.text = readable(line.data)
        if len(self.text) > LONG_LINE:
            other = readable(others[index].data) if index < len(others) else None
            self.text = abridge(self.text, other, canvas.glyphs.ellipsis)


def _lined_up(
    old: list[DisplayLine], new: list[DisplayLine]
) -> Iterator[tuple[DisplayLine | None, DisplayLine | None]]:
    if len(old) == len(new):
        return zip(old, new, strict=True)
    shorter, longer = sorted(([shown.text for shown in run] for run in (old, new)), key=len)
    gap = [None] * best_shift(shorter, longer)
    return zip_longest([*gap, *old], new) if len(old) < len(new) else zip_longest(old, [*gap, *new])


class HunkLines:
    def __init__(self, sides: Sides, canvas: Canvas) -> None:
        self._sides = sides
        self._look = canvas
        self._mark_returns = sides.endings not in (["LF"], ["CRLF"])

    def unified(self, hunk: Hunk) -> Iterator[tuple[Painter, str, int]]:
        """Each row's painter, its text, and the line of the new file that it is at."""
        sides = self._sides
        both = bool(sides.old and sides.new) and self._look.width >= BOTH_NUMBERS_WIDTH
        at = hunk.new.start + 1
        for removed, added in self._runs(hunk):
            for shown in removed if removed is added else (*removed, *added):
                line = shown.line
                at = line.new or at
                numbers = (line.old, line.new) if both else (line.new or line.old,)
                for row, paint in enumerate(self._wrap(shown, numbers, self._look.width)):
                    yield paint, "" if row else shown.text, at
                at += bool(line.new)

    def side_by_side(self, hunk: Hunk) -> Iterator[tuple[Painter, str, int]]:
        half = (self._look.width - 1) // 2
        at = hunk.new.start + 1
        for removed, added in self._runs(hunk):
            for old, new in _lined_up(removed, added):
                left = self._wrap(old, (old.line.old,), half) if old else []
                right = self._wrap(new, (new.line.new,), self._look.width - 1 - half) if new else []
                text = "\n".join(shown.text for shown in (old, new) if shown)
                for row, pair in enumerate(zip_longest(left, right)):
                    yield partial(self._paint_pair, *pair, half), "" if row else text, at
                at += bool(new)

    def _runs(self, hunk: Hunk) -> Iterator[tuple[list[DisplayLine], list[DisplayLine]]]:
        """Yield runs as (old lines, new lines). Context lines appear on both sides."""
        for is_context, run in groupby(hunk.lines, lambda line: line.sign == " "):
            lines = list(run)
            if is_context:
                context = self._show(lines, ())
                yield context, context
            else:
                removed = [line for line in lines if line.sign == "-"]
                added = [line for line in lines if line.sign == "+"]
                yield self._show(removed, added), self._show(added, removed)

    def _show(self, lines: Sequence[Line], others: Sequence[Line]) -> list[DisplayLine]:
        return [DisplayLine(line, others, index, self._look) for index, line in enumerate(lines)]

    def _ending(self, line: Line) -> str:
        if line.sign == " ":
            return ""
        if not line.data.endswith(b"\n"):
            return "^M [no newline]" if line.data.endswith(b"\r") else " [no newline]"
        return "^M" if self._mark_returns and line.data.endswith(b"\r\n") else ""

    def _wrap(
        self, shown: DisplayLine, numbers: tuple[int | None, ...], width: int
    ) -> list[Painter]:
        room = width - len(numbers) * (self._sides.digits + 1) - 2
        text = shown.text + self._ending(shown.line)
        return [
            partial(self._paint, shown, text, numbers, start, end, room)
            for start, end in breaks(text, room)
        ]

    def _paint(
        self,
        shown: DisplayLine,
        text: str,
        numbers: tuple[int | None, ...],
        start: int,
        end: int,
        room: int,
    ) -> list[Segment]:
        ink, sign = self._look.ink, shown.line.sign
        base, accent = {
            "+": (ink.added_line, ink.added),
            "-": (ink.removed_line, ink.removed),
        }.get(sign, (ink.faint.without_color, ink.faint))
        if shown.spans is None:
            shown.spans = [*self._spans(shown), (len(shown.text), len(text), ink.muted)]
        gutter = "".join(
            f"{number if number and not start else '':>{self._sides.digits}} " for number in numbers
        )
        return [
            Segment(f"{gutter}{' ' if start else sign} ", base + accent),
            *coloured(text, start, end, base, shown.spans),
            Segment(" " * (room - cell_len(text[start:end])), base),
        ]

    def _spans(self, shown: DisplayLine) -> list[Span]:
        ink, line = self._look.ink, shown.line
        spans: list[Span] = []
        # With no background colour, the text colour must tell added lines from removed.
        if ink.added_line.bgcolor:
            syntax = self._sides.new_syntax if line.new else self._sides.old_syntax
            spans = syntax.spans((line.new or line.old or 1) - 1, ink)
        first = max(min(shown.index - _CANDIDATES // 2, len(shown.others) - _CANDIDATES), 0)
        candidates = [
            abridge(readable(other.data), readable(line.data), self._look.glyphs.ellipsis)
            for other in shown.others[first : first + _CANDIDATES]
        ]
        word = ink.added_word if line.sign == "+" else ink.removed_word
        return spans + [(start, end, word) for start, end in changed_words(shown.text, candidates)]

    def _paint_pair(self, left: Painter | None, right: Painter | None, half: int) -> list[Segment]:
        return [
            *(left() if left else [Segment(" " * half)]),
            Segment(self._look.glyphs.vertical, self._look.ink.faint),
            *(right() if right else []),
        ]
