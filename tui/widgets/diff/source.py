"""A whole diff: a summary, the list of files, and each file."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from turntree.core.api.files import Contents
from turntree.core.model.files import FileChange
from turntree.core.model.records import Status
from turntree.core.text import legible_name, one_line, plural

from ..lines import width_of
from ..pager import Block, Canvas, Row, Source
from ..pager.spans import Part, spread
from .files import FileDiff, counted
from .guarded import GuardedList
from .preface import Preface
from .state import DEFAULT_CONTEXT, FileRow, Options, Ticks

SHORT_LIST = 6
ROOMY_PANE = 20
"""In a pane with fewer rows, the code comes before a row for each file."""

KEPT_FOR_CODE = 12
KEPT_FOR_CODE_IF_ROOMY = 7

MAX_TOTALLED = 100
"""With more files than this, lines are counted only for those that come into view."""

_BAR = 5


class Diff(Source):
    def __init__(
        self,
        contents: Contents,
        changes: Sequence[FileChange],
        options: Options,
        ticks: Ticks | None,
        notes: Mapping[str, str],
    ) -> None:
        self.options, self.ticks = options, ticks
        self.files = {change.path: FileDiff(contents, change, options, ticks) for change in changes}
        for path in notes.keys() & self.files.keys():
            self.files[path].note = one_line(notes[path])
        self.list_all = False
        self.height = 0
        """The rows of the pane that shows it."""
        self.preface: Preface | None = None
        self.guarded: GuardedList | None = None

    def blocks(self) -> list[Block]:
        in_full = self.list_all or not self.files
        preface = [self.preface.block(in_full=in_full)] if self.preface else []
        guarded = self.guarded.blocks() if self.guarded else []
        gap = [_ListPart(("gap",), lambda _: [Row(list)])] if guarded else []
        return [*preface, *guarded, *gap, *self._file_blocks()]

    def _file_blocks(self) -> list[Block]:
        if not (files := list(self.files.values())):
            return []
        summary = _ListPart(("summary",), self._summary)
        if len(files) == 1:
            return [summary, *files] if any(self.modes()) else [*files]
        if not (listed := files[: self.listed(self.height)]):
            return [_ListPart(("summary",), self._summary_with_names), *files]
        names = [_ListPart(("listed", file.path), partial(_listed_file, file)) for file in listed]
        end = _ListPart(("more",), partial(_end_of_list, len(files) - len(listed)))
        return [summary, *names, end, *files]

    def listed(self, height: int) -> int:
        """How many files get a row of the list. With none, the summary names them."""
        count, is_roomy = len(self.files), height >= ROOMY_PANE or self.ticks is not None
        room = height - 2 - (KEPT_FOR_CODE_IF_ROOMY if is_roomy else KEPT_FOR_CODE)
        if self.list_all or count <= room:
            return count
        if not is_roomy:
            return 0
        some = max(height // 2, SHORT_LIST)
        return count if count <= some + 1 else some

    def modes(self) -> Iterator[str]:
        """Labels for the active display options, shown as a reminder."""
        if self.options.ignore_whitespace:
            yield "ignoring whitespace"
        if self.options.show_private:
            yield "showing private files"
        if self.options.context != DEFAULT_CONTEXT:
            yield f"context {self.options.context}"

    def _summary(self, canvas: Canvas) -> list[Row]:
        return [Row(partial(spread, canvas, self._totals(canvas)), target=FileRow(None))]

    def _summary_with_names(self, canvas: Canvas) -> list[Row]:
        """The totals and then the paths, run together on the rows that the code leaves."""
        ink, left = canvas.ink, len(self.files)
        rows = [[(f"{canvas.glyphs.folded} ", ink.faint), *self._totals(canvas), (" ", None)]]
        most = max(self.height - KEPT_FOR_CODE, 1)
        for file in self.files.values():
            name = [(" ", None), file.status_letter(canvas), (f"{legible_name(file.path)} ", None)]
            if width_of((*rows[-1], *name)) > canvas.width and len(rows) < most:
                rows.append([(" ", None)])
            more = len(f" +{left - 1:,} more") if left > 1 and len(rows) == most else 0
            if width_of((*rows[-1], *name)) + more > canvas.width:
                break
            rows[-1] += name
            left -= 1
        rows[-1].append((f" +{left:,} more" if 0 < left < len(self.files) else "", ink.muted))
        return [
            Row(partial(spread, canvas, parts), order=order, target=FileRow(None))
            for order, parts in enumerate(rows)
            if order == 0 or left < len(self.files)
        ]

    def _totals(self, canvas: Canvas) -> list[Part]:
        ink, files = canvas.ink, self.files.values()
        left: list[Part] = [(plural(len(files), "file"), ink.key)]
        if len(files) <= MAX_TOTALLED:
            left += counted(canvas, *map(sum, zip(*(file.counts for file in files), strict=True)))
        gap = f" {canvas.glyphs.separator} "
        if deleted := Counter(file.change.status for file in files)[Status.REMOVED]:
            left += [(gap, ink.faint), (f"{deleted:,} deleted", ink.error)]
        left.append(("".join(gap + mode for mode in self.modes()), ink.warning))
        return left


@dataclass(eq=False)
class _ListPart(Block):
    """A block above the files, such as the file list. Searches skip it."""

    key: Hashable
    draw: Callable[[Canvas], list[Row]]

    def rows(self, canvas: Canvas) -> list[Row]:
        return self.draw(canvas)

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        return False


def _listed_file(file: FileDiff, canvas: Canvas) -> list[Row]:
    added, removed = file.counts
    length = min((added + removed).bit_length(), _BAR)
    green = round(length * added / (added + removed)) if length else 0
    if added and removed:
        green = min(max(green, 1), length - 1)
    plus, minus = "+-" if canvas.glyphs.bullet.isascii() else "■■"
    bar = (
        (" " + plus * green, canvas.ink.added),
        ((minus * (length - green)).ljust(_BAR - green), canvas.ink.removed),
    )
    title = partial(file.title, canvas, ("  ", None), None, bar)
    return [Row(title, target=FileRow(file.path))]


def _end_of_list(hidden: int, canvas: Canvas) -> list[Row]:
    more = Row.of((f"{canvas.glyphs.folded} {hidden:,} more files", canvas.ink.muted))
    more.text, more.target = "", FileRow(None)
    return [more, Row(list, order=1)] if hidden else [Row(list)]
