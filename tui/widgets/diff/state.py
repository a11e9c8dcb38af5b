"""A diff's display options, and which of its files and hunks are ticked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from turntree.core.model.files import Hunk

DEFAULT_CONTEXT = 3


@dataclass
class Options:
    context: int = DEFAULT_CONTEXT
    ignore_whitespace: bool = False
    side_by_side: bool = False
    show_private: bool = False


class DiffPosition(NamedTuple):
    path: str
    hunk: int | None = None
    line: int | None = None
    """The line number in the new file."""
    drawn: Hunk | None = None
    """The hunk itself, as its number depends on the options."""


class DiffPart(NamedTuple):
    """One file of a diff or, with `edits`, one hunk of it. `ShownDiff` describes the edits."""

    path: str
    edits: tuple[tuple[int, int, int, int], ...] = ()


def edits_in(hunk: Hunk) -> tuple[tuple[int, int, int, int], ...]:
    """The runs of changed lines, without the context between them."""
    edits, old, new = [], hunk.old.start, hunk.new.start
    for is_context, run in groupby(hunk.lines, lambda line: line.sign == " "):
        signs = [line.sign for line in run]
        old_stop, new_stop = (
            old + len(signs) - signs.count("+"),
            new + len(signs) - signs.count("-"),
        )
        if not is_context:
            edits.append((old, old_stop, new, new_stop))
        old, new = old_stop, new_stop
    return tuple(edits)


class FileRow(NamedTuple):
    """A row of the file list. With no path, the row that makes the list longer or shorter."""

    path: str | None


@dataclass
class Ticks:
    """Which files and hunks are selected. At first, all are."""

    unticked: set[str] = field(default_factory=set)
    partly: dict[str, set[int]] = field(default_factory=dict)
    """The ticked hunks of files that also have unticked ones."""

    def has(self, path: str, hunk: int | None = None) -> bool:
        """Whether a hunk is ticked, or the whole of a file."""
        return hunk in self.partly[path] if path in self.partly else path not in self.unticked

    def toggle_file(self, path: str) -> None:
        self._set(path, not self.has(path))

    def toggle_hunk(self, path: str, hunk: int, count: int) -> None:
        ticked = {index for index in range(count) if self.has(path, index)} ^ {hunk}
        self._set(path, bool(ticked))
        if 0 < len(ticked) < count:
            self.partly[path] = ticked

    def set_all(self, paths: Iterable[str], *, ticked: bool) -> None:
        self.unticked = set() if ticked else set(paths)
        self.partly = {}

    def _set(self, path: str, ticked: bool) -> None:
        self.partly.pop(path, None)
        if ticked:
            self.unticked.discard(path)
        else:
            self.unticked.add(path)
