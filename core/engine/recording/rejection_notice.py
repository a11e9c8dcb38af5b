"""Telling an agent of every rejection, in as much detail as there is room for."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from ...model.quotes import QuotedChange
from ...model.records import Operation
from ...text import legible_name, plural, some

MAX_CHARACTERS = 4500
"""Claude Code cuts a hook's text at 10,000, and comments on the review need room too."""
MAX_NAMES = 60

_REJECTED = "- The user rejected these changes in review. Do not make them again unless asked:"


class RejectionNotice:
    def __init__(self) -> None:
        self._by_path: dict[str, list[QuotedChange]] = {}
        self._put_back: dict[str, None] = {}

    def add(self, rejection: Operation, root: str, undone: bool) -> None:
        """`root` is empty for the folder that the agent is in."""
        if undone:
            self._put_back |= {posixpath.join(root, path): None for path in rejection.paths or ()}
            return
        # A purge or a deletion erases the quotations, and leaves the paths.
        unquoted = (QuotedChange(path, None, "changed") for path in rejection.paths or ())
        for change in rejection.rejected or unquoted:
            self._by_path.setdefault(posixpath.join(root, change.path), []).append(change)

    def lines(self) -> list[str]:
        lines = []
        if self._put_back:
            names = some(self._put_back, MAX_NAMES)
            lines.append(f"- The user undid a rejection, so your changes are back in: {names}")
        if self._by_path:
            wordings = map(list, (self._quoted(), self._numbered(), self._named()))
            fitting = (each for each in wordings if sum(len(e) + 5 for e in each) <= MAX_CHARACTERS)
            lines += [_REJECTED, *(f"  - {each}" for each in next(fitting, self._counted()))]
        return lines

    def _quoted(self) -> Iterator[str]:
        for path, changes in self._by_path.items():
            for each in changes:
                yield f"{legible_name(path)}{f':{each.line}' if each.line else ''}: {each.words}"

    def _numbered(self) -> Iterator[str]:
        for path, changes in self._by_path.items():
            numbers = sorted({each.line for each in changes if each.line})
            at = f" at line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
            yield legible_name(path) + (at if numbers else "")

    def _named(self) -> Iterator[str]:
        yield some(self._by_path, len(self._by_path))

    def _counted(self) -> list[str]:
        folders = Counter(posixpath.dirname(path) or "." for path in self._by_path)
        counts = (f"{folder}/ ({count:,})" for folder, count in folders.most_common())
        return [f"{plural(len(self._by_path), 'file')}, in {some(counts, MAX_NAMES)}"]
