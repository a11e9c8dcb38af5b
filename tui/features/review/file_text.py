"""A file's hunks as rows. They are read when first shown, and kept while the file is the same."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

from turntree.core.api import Project, review
from turntree.core.model.files import Hunk
from turntree.core.model.review import ReviewFile, ReviewHunk

from ...widgets.diff.lines import HunkLines, Sides
from ...widgets.pager import Canvas, Row
from .state import Position, RowKind


class FileText:
    def __init__(self, project: Project, file: ReviewFile, session: str | None) -> None:
        self.file, self._project, self._session = file, project, session
        self._rows: dict[str, tuple[Canvas, list[Row]]] = {}

    @cached_property
    def _hunks(self) -> dict[str, Hunk]:
        found = review.hunks(self._project, self.file, self._session)
        return {hunk.id: lines for hunk, lines in zip(self.file.hunks, found, strict=True)}

    @cached_property
    def _sides(self) -> Sides:
        return Sides(self.file.path, *review.texts(self._project, self.file, self._session))

    def still_holds(self, file: ReviewFile) -> bool:
        """Whether these rows serve for a later read, as they do after a hunk is accepted."""
        if "_sides" not in vars(self):  # lines can be read only for the file as it is now
            return file == self.file
        return file.new == self.file.new and set(file.hunks) <= set(self.file.hunks)

    def rows(self, hunk: ReviewHunk, canvas: Canvas) -> list[Row]:
        if hunk.summary:
            return []
        kept = self._rows.get(hunk.id)
        if kept is None or kept[0] != canvas:
            lines = _PositionedLines(self._sides, canvas)
            rows = list(lines.rows(self.file.path, hunk, self._hunks[hunk.id]))
            kept = self._rows[hunk.id] = canvas, rows
        return kept[1]


class _PositionedLines(HunkLines):
    def rows(self, path: str, hunk: ReviewHunk, lines: Hunk) -> Iterator[Row]:
        changes = dict(zip((id(line) for line in lines.lines if line.sign != " "), count()))
        number = lines.new.start + 1
        for removed, added in self._runs(lines):
            for shown in removed if removed is added else (*removed, *added):
                line = shown.line
                number = line.new or number
                nearest = max(min(number, lines.new.stop), 1)
                at = Position(RowKind.LINE, path, hunk, nearest, line, changes.get(id(line)))
                # Only the file's present numbers, which are the ones that comments use.
                gutter = line.new if self._sides.new else line.old
                painters = self._wrap(shown, (gutter,), self._look.width)
                for row, paint in enumerate(painters):
                    yield Row(paint, "" if row else shown.text, target=at)
                number += bool(line.new)
