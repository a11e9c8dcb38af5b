"""A diff's display options, and which of its files and hunks are ticked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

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
