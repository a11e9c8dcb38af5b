"""The lazily laid out document that a pager shows.

A source gives blocks, such as files or messages. A block gives rows once it comes near the
screen, and a row is painted once it comes nearer still. Any of that may be slow, so all of it
happens on worker threads.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from turntree.core.model.errors import TurntreeError
from turntree.core.text import one_line
from turntree.styles.themes import Ink

from ...base.glyphs import Glyphs

LAST = 2**62


class Canvas(NamedTuple):
    ink: Ink
    glyphs: Glyphs
    width: int


class Stop(IntEnum):
    """The kinds of row that the jump keys stop at."""

    NONE = 0
    MINOR = 1
    MAJOR = 2


@dataclass(slots=True, eq=False)
class Row:
    paint: Callable[[], Iterable[Segment]]
    text: str = ""
    """The text that a search matches against."""
    order: int = 0
    """A key that increases through a block, used to find the same place after a new layout."""
    stop: Stop = Stop.NONE
    target: object = None
    """The object that actions on this row apply to."""
    hidden: str = ""
    """More text for a search to match, which the row does not show."""
    strip: Strip | None = None

    @classmethod
    def of(cls, *parts: tuple[str, Style | None]) -> "Row":
        return cls(lambda: [Segment(*part) for part in parts], "".join(text for text, _ in parts))


class Block(ABC):
    key: Hashable
    estimate = 1
    """The block's estimated height, for the scroll bar."""
    sticky = False
    """Whether the block's first row stays visible while the rest scrolls."""

    @abstractmethod
    def rows(self, canvas: Canvas) -> Iterable[Row]:
        """The block's rows, at least one. Yield if there are many, so layout can be cancelled."""

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        """Whether the block may contain a match. If not, a search skips it without layout."""
        return True


class Source(ABC):
    start: tuple[Hashable, int] | None = None
    """The key of the block to open at, and the order of the row."""

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The document's blocks, at least one."""


class Place(NamedTuple):
    block: int
    row: int


class Document:
    def __init__(self, blocks: Sequence[Block], canvas: Canvas, cancelled: threading.Event) -> None:
        self._cancelled = cancelled
        self.blocks = blocks
        self.canvas = canvas
        self.laid_out: dict[int, list[Row]] = {}

    def rows(self, index: int) -> list[Row]:
        if index not in self.laid_out:
            try:
                rows = []
                for row in self.blocks[index].rows(self.canvas):
                    if self._cancelled.is_set():
                        raise CancelledError
                    rows.append(row)
            except TurntreeError as error:
                rows = [Row.of((one_line(error.message), self.canvas.ink.error))]
            self.laid_out.setdefault(index, rows)
        return self.laid_out[index]

    def locate(self, key: Hashable, order: int) -> Place | None:
        for index, block in enumerate(self.blocks):
            if block.key == key:
                rows = self.rows(index)
                later = (number for number, row in enumerate(rows) if row.order >= order)
                return Place(index, next(later, len(rows) - 1))
        return None

    def walk(
        self, start: Place, step: int, enter: Callable[[Block], bool] = lambda block: True
    ) -> Iterator[tuple[Place, Row]]:
        """Yield rows from `start` on, down or up, skipping the blocks that `enter` rejects."""
        for index in range(start.block, len(self.blocks) if step > 0 else -1, step):
            if index == start.block or enter(self.blocks[index]):
                rows = self.rows(index)
                first = start.row if index == start.block else 0 if step > 0 else LAST
                for number in range(min(first, len(rows) - 1), len(rows) if step > 0 else -1, step):
                    yield Place(index, number), rows[number]

    def prepare(self, around: Place, reach: int) -> None:
        """Paint `reach` rows above and below a place."""
        for step in (1, -1):
            for place, row in islice(self.walk(around, step), reach):
                for each in (row, self.laid_out[place.block][0]):
                    if each.strip is None:
                        each.strip = Strip(each.paint())
