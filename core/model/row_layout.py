"""The order of the timeline's rows, which of them are folded, and each one's line in the graph.

A row is known by its key. A checkpoint's key is its `seq`, shifted to make room for the rows
that come before it (outside changes, a fold's heading) and after it (restores).

All that leads to the current position is one line, the trunk, whichever branches it runs along.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from .graph import Graph, Span

SHIFT = 24
OUTSIDE_SLOT = -2
"""Added to a checkpoint's key, it gives the key of the outside changes that came before."""
TRUNK = ""


def key_of(seq: int) -> int:
    return seq << SHIFT


def seq_of(key: int) -> int:
    return (key + (1 << SHIFT - 1)) >> SHIFT


class Position(NamedTuple):
    """The rows of a branch, up to a key."""

    branch: str
    key: int


class Fold(NamedTuple):
    """An abandoned part of a branch, or a run of rejections. Its heading is a row."""

    branch: str
    after: int
    """Where on the branch it begins. Folded turns can make its first row a later one."""
    keys: Sequence[int]
    is_branch: bool
    is_open: bool

    @property
    def heading(self) -> int:
        return self.keys[0] - 1

    def has(self, key: int) -> bool:
        return holds(self.keys, key)


@dataclass
class RowFacts:
    by_branch: dict[str, list[int]]
    """Each branch's keys, in order."""
    forks: Mapping[str, Position | None]
    """Where each of the project's branches begins, oldest first."""
    trunk: Position | None
    live: Sequence[Position] | None = None
    """The positions whose ancestors stay unfolded. With None, nothing is folded."""
    kept: list[int] = field(default_factory=list)
    """The rows that no fold hides."""
    rejections: Collection[int] = ()
    opened: Collection[int] = ()
    """A fold that has one of these rows is open."""
    markers: Sequence[int] = ()
    """The rows that are on no branch."""
    current_marker: int | None = None
    """The marker that stands for the current position, and so ends the trunk."""


@dataclass
class RowLayout:
    facts: RowFacts
    folds: dict[int, Fold] = field(default_factory=dict)
    """By the key of the heading."""

    def __post_init__(self) -> None:
        facts = self.facts
        self._trunk = self._lineage([facts.trunk] if facts.trunk else [])
        self._live = self._lineage(facts.live or [])
        self._kept, self._rejections = (
            sorted(facts.kept),
            sorted({*facts.rejections} - {*facts.kept}),
        )
        self._shown = {name: self._fold(name, keys) for name, keys in facts.by_branch.items()}
        self.keys = sorted(chain(*self._shown.values(), facts.markers))
        self.headed = {fold.branch for fold in self.folds.values() if fold.is_branch}
        """The branches that a heading names."""
        self.graph = Graph(self._spans())

    def line_of(self, branch: str, key: int) -> str:
        """The name of the span that a branch's row is drawn on."""
        return TRUNK if key <= self._trunk.get(branch, -1) else branch

    def _lineage(self, ends: Sequence[Position]) -> dict[str, int]:
        """For each branch that leads to one of these, the key of its last row that does."""
        last: dict[str, int] = {}
        for end in ends:
            at: Position | None = end
            while at and at.key > last.get(at.branch, -1):
                last[at.branch] = at.key
                at = self.facts.forks.get(at.branch)
        return last

    def _fold(self, branch: str, keys: list[int]) -> list[int]:
        if self.facts.live is None:
            return keys
        live = bisect_right(keys, self._live.get(branch, -1))
        on_trunk = min(live, bisect_right(keys, self._trunk.get(branch, -1)))
        shown = self._fold_rejections(branch, keys[:on_trunk])
        shown += self._fold_rejections(branch, keys[on_trunk:live])
        if len(abandoned := keys[live:]) < 2:
            return shown + abandoned
        fold = self._add_fold(branch, self._live.get(branch, -1), abandoned, is_branch=True)
        kept = abandoned if fold.is_open else _among(self._kept, abandoned)
        return [*shown, fold.heading, *kept]

    def _fold_rejections(self, branch: str, keys: list[int]) -> list[int]:
        runs: list[list[int]] = []
        for key in _among(self._rejections, keys):
            if runs and keys[bisect_left(keys, key) - 1] == runs[-1][-1]:
                runs[-1].append(key)
            else:
                runs.append([key])
        for run in (each for each in runs if len(each) > 1):
            fold = self._add_fold(branch, run[0] - 1, run, is_branch=False)
            at = bisect_left(keys, run[0])
            keys[at : at + len(run)] = [fold.heading, *(run if fold.is_open else ())]
        return keys

    def _add_fold(self, branch: str, after: int, keys: list[int], *, is_branch: bool) -> Fold:
        is_open = any(holds(keys, key) for key in self.facts.opened)
        fold = Fold(branch, after, keys, is_branch, is_open)
        self.folds[fold.heading] = fold
        return fold

    def _spans(self) -> Iterator[Span]:
        colours = {name: number for number, name in enumerate(self.facts.forks, 1)}
        trunk = [self.facts.current_marker] if self.facts.current_marker else []
        for branch, keys in self._shown.items():
            if on_trunk := bisect_right(keys, self._trunk.get(branch, -1)):
                trunk += keys[0], keys[on_trunk - 1]
            if on_trunk < len(keys):
                span = Span(branch, keys[on_trunk], keys[-1], colour=colours.get(branch, 0))
                if fork := self._row_before(Position(branch, span.first - 1)):
                    span = span._replace(fork=fork.key, parent=self.line_of(*fork))
                yield span
        if trunk:
            yield Span(TRUNK, min(trunk), max(trunk))

    def _row_before(self, at: Position | None) -> Position | None:
        """The nearest row in sight that is this position or leads to it."""
        for _ in range(len(self.facts.forks) + 1):
            if at is None:
                break
            if before := bisect_right(self._shown.get(at.branch, ()), at.key):
                return Position(at.branch, self._shown[at.branch][before - 1])
            at = self.facts.forks.get(at.branch)
        return None


def holds(keys: Sequence[int], key: int) -> bool:
    at = bisect_left(keys, key)
    return at < len(keys) and keys[at] == key


def _among(some: Sequence[int], keys: Sequence[int]) -> list[int]:
    """Those of `some` that are in `keys`. Both are in order."""
    if not keys:
        return []
    near = some[bisect_left(some, keys[0]) : bisect_right(some, keys[-1])]
    return [key for key in near if holds(keys, key)]
