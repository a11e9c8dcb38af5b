"""Which ignored files and folders `recording.keep` names.

A pattern names what it matches and all that is inside. The last one that names a path decides.
"""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ..model.config import Recording
from .ignore import Rules
from .names import Folding

FILES_ONLY = frozenset(Recording().keep)
"""The default patterns name no folder, since a virtualenv is often called `.env`."""


class Reach(Enum):
    """Why an ignored folder is entered."""

    WHOLE = auto()
    PART = auto()
    """A pattern's path leads through it."""
    SEARCH = auto()
    """A pattern that starts with `**/` or `*/` may match something in it."""


class _Pattern(NamedTuple):
    rules: Rules
    negated: bool
    names_folders: bool
    has_path: bool
    leads_through: Rules
    searches: Rules


class Keep:
    def __init__(
        self, patterns: tuple[str, ...], folding: Folding, files_only: bool = False
    ) -> None:
        self._patterns = [_compile(each, Rules(folding=folding)) for each in patterns]
        self.names_folders = not files_only and any(each.names_folders for each in self._patterns)
        self._last_for_folder = lru_cache(4096)(self._find_last_for_folder)

    def has_file(self, path: str, in_ignored_folder: bool = False) -> bool:
        """In an ignored folder, a bare name such as `*.csv` keeps no file of itself."""
        last = self._last_for_folder(path.rpartition("/")[0])
        for pattern in reversed(self._patterns[last + 1 :]):
            applies = pattern.has_path or pattern.negated or not in_ignored_folder
            if applies and pattern.rules.match(path, False):
                return not pattern.negated
        return self._is_positive(last)

    def reach(self, folder: str) -> Reach | None:
        if not self.names_folders:
            return None
        if self._is_positive(last := self._last_for_folder(folder)):
            return Reach.WHOLE
        later = [each for each in self._patterns[last + 1 :] if not each.negated]
        if any(each.leads_through.match(folder, True) for each in later):
            return Reach.PART
        return Reach.SEARCH if any(each.searches.match(folder, True) for each in later) else None

    def _is_positive(self, index: int) -> bool:
        return index >= 0 and not self._patterns[index].negated

    def _find_last_for_folder(self, folder: str) -> int:
        """The index of the last pattern that matches a folder or one above it, or else -1."""
        if not (folder and self.names_folders):
            return -1
        own = (
            index
            for index, pattern in enumerate(self._patterns)
            if pattern.names_folders and pattern.rules.match(folder, True)
        )
        return max([self._last_for_folder(folder.rpartition("/")[0]), *own])


def _compile(line: str, empty: Rules) -> _Pattern:
    glob = line.removeprefix("!")
    names = glob.strip("/").split("/")
    above = ["/" + "/".join(names[:count]) for count in range(1, len(names))]
    wild = tuple(each for each in above if not each.strip("/*"))
    return _Pattern(
        rules=empty.extended("", ("\\" * glob.startswith("!") + glob,)),
        negated=glob != line,
        names_folders=line not in FILES_ONLY,
        has_path="/" in glob.removesuffix("/"),
        leads_through=empty.extended("", tuple(above[len(wild) :])),
        searches=empty.extended("", wild),
    )
