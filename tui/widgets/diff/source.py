"""A whole diff: a summary, the list of files, and each file."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from turntree.core.model.files import FileChange
from turntree.core.model.records import Status
from turntree.core.objects.store import ObjectStore
from turntree.core.text import one_line, plural

from ..pager import Block, Look, Row, Source
from ..pager.spans import Part, spread
from .files import FileDiff, counted
from .state import DEFAULT_CONTEXT, Listed, Options, Ticks

SHORT_LIST = 6

MAX_TOTALLED = 100
"""With more files than this, lines are counted only for those that come into view."""

_BAR = 5


class Diff(Source):
    def __init__(
        self,
        store: ObjectStore,
        changes: Sequence[FileChange],
        options: Options,
        ticks: Ticks | None,
        notes: Mapping[str, str],
    ) -> None:
        self.store, self.options, self.ticks = store, options, ticks
        self.files = {change.path: FileDiff(store, change, options, ticks) for change in changes}
        for path in notes.keys() & self.files.keys():
            self.files[path].note = one_line(notes[path])
        self.list_all = False

    def blocks(self) -> list[Block]:
        files = list(self.files.values())
        summary = [_Summary(self)] if len(files) > 1 or any(self.modes()) else []
        if len(files) == 1:
            return [*summary, *files]
        short = not self.list_all and len(files) > SHORT_LIST + 1
        listed = files[:SHORT_LIST] if short else files
        end = _EndOfList(len(files) - len(listed))
        return [*summary, *map(_ListedFile, listed), end, *files]

    def modes(self) -> Iterator[str]:
        """The options that hide or add something, so that they are not forgotten."""
        if self.options.ignore_whitespace:
            yield "ignoring whitespace"
        if self.options.show_private:
            yield "showing private files"
        if self.options.context != DEFAULT_CONTEXT:
            yield f"context {self.options.context}"


class _Unsearched(Block):
    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        return False


class _Summary(_Unsearched):
    key = ("summary",)

    def __init__(self, diff: Diff) -> None:
        self._diff = diff

    def rows(self, look: Look) -> list[Row]:
        ink, files = look.ink, self._diff.files.values()
        left: list[Part] = [(plural(len(files), "file"), ink.key)]
        if len(files) <= MAX_TOTALLED:
            left += counted(look, *map(sum, zip(*(file.counts for file in files), strict=True)))
        gap = f" {look.glyphs.separator} "
        if deleted := Counter(file.change.status for file in files)[Status.REMOVED]:
            left += [(gap, ink.faint), (f"{deleted:,} deleted", ink.error)]
        left.append(("".join(gap + mode for mode in self._diff.modes()), ink.warning))
        return [Row(partial(spread, look, left), target=Listed(None))]


class _ListedFile(_Unsearched):
    def __init__(self, file: FileDiff) -> None:
        self.key = ("listed", file.path)
        self._file = file

    def rows(self, look: Look) -> list[Row]:
        added, removed = self._file.counts
        length = min((added + removed).bit_length(), _BAR)
        green = round(length * added / (added + removed)) if length else 0
        if added and removed:
            green = min(max(green, 1), length - 1)
        plus, minus = "+-" if look.glyphs.bullet.isascii() else "■■"
        bar = (
            (" " + plus * green, look.ink.added),
            ((minus * (length - green)).ljust(_BAR - green), look.ink.removed),
        )
        title = partial(self._file.title, look, ("  ", None), None, bar)
        return [Row(title, target=Listed(self._file.path))]


class _EndOfList(_Unsearched):
    key = ("more",)

    def __init__(self, hidden: int) -> None:
        self._hidden = hidden

    def rows(self, look: Look) -> list[Row]:
        more = Row.of((f"{look.glyphs.folded} {self._hidden:,} more files", look.ink.muted))
        more.target = Listed(None)
        return [more, Row(list, order=1)] if self._hidden else [Row(list)]
