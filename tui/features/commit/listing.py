"""The list of the commits that would be made."""

from collections.abc import Iterator, Sequence

from turntree.core.model.review import Commit
from turntree.core.text import legible_name, one_line, plural

from ...base.app import glyphs, ink
from ...widgets.lines import BOLD, PLAIN, FixedList, Line

MOST_BODY_LINES = 5


class CommitList(FixedList):
    def __init__(self) -> None:
        super().__init__()
        self._commit_of_row: list[int] = []

    @property
    def selected(self) -> int:
        """The index of the commit that the cursor is in."""
        return self._commit_of_row[self.cursor]

    def show_commits(self, commits: Sequence[Commit], messages: Sequence[str]) -> None:
        rows = [
            (index, line)
            for index, (commit, message) in enumerate(zip(commits, messages, strict=True))
            for line in self._lines(commit, message)
        ]
        owners = [index for index, _ in rows]
        kept = self._commit_of_row and self.selected in owners
        cursor = owners.index(self.selected) if kept else 0
        self._commit_of_row = owners
        self.show([line for _, line in rows], cursor)

    def _lines(self, commit: Commit, message: str) -> Iterator[Line]:
        style = ink(self)
        subject, *body = filter(str.strip, message.splitlines())
        counts = [
            (f" {plural(len(commit.paths), 'file')}", style.muted),
            (f" +{commit.added:,}", style.added),
            (f" -{commit.removed:,}", style.removed),
        ]
        yield [(one_line(subject), BOLD)], counts
        if len(body) > MOST_BODY_LINES:
            more = plural(len(body) - MOST_BODY_LINES + 1, "more line")
            body[MOST_BODY_LINES - 1 :] = [f"{glyphs(self).ellipsis} {more}"]
        for line in body:
            yield [(f"{glyphs(self).vertical} ", style.faint), (one_line(line), style.muted)], ()
        for path in commit.paths:
            yield [(f"  {legible_name(path)}", PLAIN)], ()
