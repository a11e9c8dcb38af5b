"""Drawing the checkpoint tree beside rows that run from oldest to newest.

Each branch keeps one lane from top to bottom, and a lane is used again once its branch has
ended. Branches that leave the same checkpoint share one rail, so trying something thirty times
takes three lanes. The layout needs only each branch's span, so any row can be drawn on its own.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .records import Kind

UP, DOWN, LEFT, RIGHT = 1, 2, 4, 8


class GraphGlyphs(NamedTuple):
    lines: str
    """Indexed by the sum of the directions that a line takes from the cell."""
    crowded: str
    """Stands for the lanes that there is no room for."""
    current: str
    nodes: Mapping[Kind, str]


def _nodes(glyphs: str) -> dict[Kind, str]:
    kinds = (Kind.PROMPT, Kind.STEP, Kind.TURN, Kind.TIMER, Kind.MANUAL, Kind.SAFETY)
    return dict(zip(kinds, glyphs, strict=True))


UNICODE = GraphGlyphs(" │││─╯╮┤─╰╭├─┴┬│", "┊", "@", _nodes("◆○●◦■◌"))
ASCII = GraphGlyphs(" |||-'.+-'.+-++|", ":", "@", _nodes(">o*t#s"))


class Span(NamedTuple):
    """The rows of one branch, by `seq`."""

    branch: str
    first: int
    last: int
    fork: int | None = None
    """The row that the branch forks from."""
    parent: str | None = None
    """The branch of the `fork` row."""
    colour: int = 0


class Cell(NamedTuple):
    text: str
    colour: int
    """Equal for the cells of one branch."""


class _Line(NamedTuple):
    """A stretch of a lane: below the row `start`, down to and including the row `end`."""

    end: int
    start: int
    colour: int


class Graph:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = {span.branch: span for span in sorted(spans, key=lambda span: span.first)}
        self._lanes: list[list[_Line]] = []
        self._lane: dict[str, int] = {}
        self._links: dict[int, list[tuple[int, int]]] = {}
        """For a row, the other lanes that it is joined to, each with the join's colour."""
        siblings: dict[int, list[Span]] = {}
        for span in self.spans.values():
            siblings.setdefault(-span.first if span.fork is None else span.fork, []).append(span)
        for group in siblings.values():
            self._place(group)

    @property
    def lanes(self) -> int:
        return len(self._lanes)

    def _place(self, siblings: list[Span]) -> None:
        *earlier, latest = siblings
        start = latest.first - 1 if latest.fork is None else latest.fork
        rail = self._claim(
            latest, start, None if latest.parent is None else self._lane.get(latest.parent)
        )
        if latest.fork is not None:
            self._links.setdefault(latest.fork, []).append((rail, latest.colour))
        for span in earlier:
            self._claim(span, span.first - 1, None)
            self._links.setdefault(span.first, []).append((rail, span.colour))

    def _claim(self, span: Span, start: int, preferred: int | None) -> int:
        choices = [*([] if preferred is None else [preferred]), *range(self.lanes)]
        lane = next((lane for lane in choices if not self._line(lane, start, span.last)), None)
        if lane is None:
            lane = self.lanes
            self._lanes.append([])
        insort(self._lanes[lane], _Line(span.last, start, span.colour))
        self._lane[span.branch] = lane
        return lane

    def _line(self, lane: int, start: int, end: int) -> _Line | None:
        """The first line in this lane that passes any row after `start`, up to `end`."""
        lines = self._lanes[lane]
        index = bisect_left(lines, (start + 1,))
        return lines[index] if index < len(lines) and lines[index].start < end else None

    def row(
        self, seq: int, branch: str | None, node: str, glyphs: GraphGlyphs, limit: int
    ) -> list[Cell]:
        """Two cells for each of at most `limit` lanes: the lane, then the space to its right.

        A row on no branch has no node, only the lines that pass it.
        """
        width = min(self.lanes, limit)
        directions, colours, crowded = [0] * (2 * width), [0] * (2 * width), False
        for lane in range(self.lanes):
            if line := self._line(lane, seq - 1, seq):
                at = 2 * min(lane, width - 1)
                directions[at], colours[at] = UP | DOWN, line.colour
                crowded = lane >= width
        own = 2 * min(self._lane.get(branch or "", 0), width - 1)
        for lane, colour in self._links.get(seq, ()):
            other = 2 * min(lane, width - 1)
            for at in range(min(own, other), max(own, other) + 1):
                colours[at] = colours[at] if directions[at] else colour
                if at == other:
                    directions[at] |= DOWN | (LEFT if own < other else RIGHT)
                else:
                    directions[at] |= LEFT | RIGHT
        texts = [glyphs.lines[direction] for direction in directions]
        if crowded and directions[-2] == UP | DOWN:
            texts[-2] = glyphs.crowded
        if branch is not None:
            texts[own] = node
        colours[own] = self.spans[branch].colour if branch in self.spans else 0
        return list(map(Cell, texts, colours))
