"""A comment as rows of the diff, with its state and the agent's answer."""

from collections.abc import Iterator
from functools import partial
from textwrap import dedent

from rich.style import Style

from turntree.core.model.review import Comment, ReviewHunk
from turntree.core.text import legible

from ...widgets.lines import BOLD
from ...widgets.pager import Canvas, Row
from ...widgets.pager.spans import TAB, Part, breaks, spread
from .state import Position, RowKind

MOST_QUOTED = 4
_INDENT = "  "


def lines_named(first: int | None, last: int | None) -> str:
    if first is None:
        return "the file"
    return f"line {first}" if last in (None, first) else f"lines {first}-{last}"


def comment_rows(
    canvas: Canvas, comment: Comment, hunk: ReviewHunk | None, *, private: bool
) -> Iterator[Row]:
    """Outside a hunk, it also quotes its lines. A private file's lines are left out."""
    ink = canvas.ink
    at = Position(RowKind.COMMENT, comment.path, hunk, comment.line or 0, comment=comment)
    state, colour = _state(canvas, comment)
    bar = f"{_INDENT}{canvas.glyphs.cursor} ", colour
    band = Style(bgcolor=ink.heading.bgcolor)

    def row(left: Part, right: Part = ("", None)) -> Row:
        return Row(partial(spread, canvas, [bar, left], [right], band), left[0], target=at)

    def paragraph(text: str, style: Style) -> Iterator[Row]:
        for line in legible(text).expandtabs(TAB).split("\n"):
            for start, end in breaks(line, canvas.width - len(bar[0]) - 1):
                yield row((line[start:end], style))

    where = lines_named(comment.line, comment.last_line)
    where += ", now gone" * comment.gone
    yield row((f"Comment on {where}", ink.muted), (f" {state} ", colour))
    if not private and (hunk is None or comment.gone):
        quoted = dedent(comment.quote).splitlines()
        for line in quoted[:MOST_QUOTED] + [canvas.glyphs.ellipsis] * (len(quoted) > MOST_QUOTED):
            yield row((f"> {legible(line).expandtabs(TAB)}", ink.faint))
    yield from paragraph(comment.text, BOLD)
    if comment.answer and not private:
        for line in comment.answer.splitlines():
            yield from paragraph(line, {"+": ink.added, "-": ink.removed}.get(line[:1], ink.muted))


def _state(canvas: Canvas, comment: Comment) -> tuple[str, Style]:
    if comment.waiting:
        return "waits for the agent", canvas.ink.warning
    if comment.answer:
        return "answered", canvas.ink.added
    return ("sent", canvas.ink.info) if comment.sent else ("not sent", canvas.ink.keyword)
