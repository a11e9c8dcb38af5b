"""Small charts over time, drawn as rows of text."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import ceil

Point = tuple[float, float]
"""A time as a share of the whole span, and a value."""

BLOCKS = " ▁▂▃▄▅▆▇█"
PLAIN_BLOCKS = " _.-=#"


def _column(share: float, width: int) -> int:
    return max(0, min(int(share * width), width - 1))


def totals(points: Iterable[Point], width: int) -> list[float]:
    """For each column, the sum of what falls in it."""
    columns = [0.0] * width
    for share, value in points:
        columns[_column(share, width)] += value
    return columns


def running_totals(points: Iterable[Point], width: int) -> list[float]:
    return list(accumulate(totals(points, width)))


def levels(points: Sequence[Point], width: int) -> list[float]:
    """For each column, its highest reading. A column with none repeats the previous one."""
    readings: dict[int, list[float]] = {}
    for share, value in points:
        readings.setdefault(_column(share, width), []).append(value)
    columns, held = [], 0.0
    for column in range(width):
        found = readings.get(column, [held])
        columns.append(max(found))
        held = found[-1]
    return columns


def bars(columns: Sequence[float], height: int, blocks: str = BLOCKS) -> list[str]:
    """A bar chart's rows, from the top. Any value above zero is visible."""
    steps, top = len(blocks) - 1, max(columns, default=0) or 1
    filled = [ceil(value / top * steps * height) for value in columns]
    return [
        "".join(blocks[max(0, min(each - row * steps, steps))] for each in filled)
        for row in reversed(range(height))
    ]
