"""Which of the wanted guarded files are offered, and which of those the user has chosen."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from ..model.files import EntryKind
from ..model.guarded import GuardedAction, GuardedChange
from ..model.guarded_groups import REPLACED_REPOSITORY
from ..text import legible_name
from ..workspace.coverage import Coverage, ancestors, is_under
from ..workspace.names import Folding
from .databases import main_of
from .folder_view import FolderView
from .obstacles import has_sqlite_header
from .repositories import ESSENTIAL, repository_of
from .wanted import Wanted, Wish


@dataclass(frozen=True)
class Choice:
    """Which guarded paths the user has chosen. Each stands for all that is below it too."""

    everything: bool = False
    asked: tuple[str, ...] = ()
    only_asked: bool = False
    left_out: tuple[str, ...] = ()


class Selection:
    def __init__(
        self, coverage: Coverage, view: FolderView, wanted: Wanted, choice: Choice
    ) -> None:
        self._view, self._wanted, self._choice = view, wanted, choice
        self._key = key = coverage.folding.key
        self._asked = {key(path.rstrip("/")) for path in choice.asked}
        self._left_out = {key(path.rstrip("/")) for path in choice.left_out}
        self._named_in_git = set(filter(repository_of, self._asked))
        for path in self._named_in_git.copy():  # a ref needs its objects
            self._named_in_git.add(f"{repository_of(path)}/objects")
        self._asked |= self._named_in_git
        wishes = {p: wish for p, wish in wanted.wishes.items() if self._is_offered(p, wish)}
        self.all, self._clashes = _respelled(wishes, coverage.folding, choice.asked)
        is_excluded = cache(coverage.exclusion)
        self.chosen = {
            path: wish
            for path, wish in sorted(self.all.items())
            if self._is_chosen(path) and not any(map(is_excluded, (path, *ancestors(path))))
        }

    def is_asked(self, path: str) -> bool:
        if self._is_named(path):
            return True
        wish = self.all.get(path)
        return self._choice.everything and not (wish and wish.is_made_later)

    def others(self) -> Iterator[GuardedChange]:
        """What there is to say of the paths that have no wish among the `chosen`."""
        for path, other in self._clashes.items():
            if self._is_chosen(path):
                reason = f"this disk cannot tell it from {legible_name(other)}"
                yield GuardedChange(path, GuardedAction.KEEP, reason)
        for path, change in self._wanted.lost_folders.items():
            inside = any(is_under(each, {self._key(path)}) for each in self._asked)
            if (inside or self._is_chosen(path)) and not self._view.now(path):
                yield change
        for top in filter(self._is_chosen, self._wanted.gone_repositories):
            earlier = self._wanted.wishes.keys() - self.all.keys()
            objects = (path for path in earlier if path.startswith(f"{top}/objects/"))
            if self._is_repository(top) and not all(map(self._view.now, objects)):
                yield GuardedChange(f"{top}/", GuardedAction.KEEP, REPLACED_REPOSITORY, True)

    def _is_offered(self, path: str, wish: Wish) -> bool:
        """Not git's own work, a SQLite log from another moment, or an agent's temporary files."""
        wanted = self._wanted
        if wanted.is_exact:
            return True
        if top := repository_of(path):
            if top not in wanted.gone_repositories or self._is_repository(top):
                return is_under(self._key(path), self._named_in_git)
        elif main := main_of(path):
            version = each.version if (each := wanted.wishes.get(main)) else None
            if (version and version.database) or has_sqlite_header(self._view, main):
                return False
        if not wish.is_made_later:
            return True
        if self._view.now(path):
            return False
        is_file = wish.version is not None and wish.version.kind is not EntryKind.FOLDER
        return bool(top) or self._is_named(path) or (is_file and not path.startswith("/"))

    def _is_repository(self, top: str) -> bool:
        there = self._view.now(top)
        if not (there and there.is_folder):
            return there is not None
        return all(self._view.now(f"{top}/{name}") for name in ESSENTIAL)

    def _is_named(self, path: str) -> bool:
        return is_under(self._key(path), self._asked)

    def _is_chosen(self, path: str) -> bool:
        if self._left_out and is_under(self._key(path), self._left_out):
            return False
        return not self._choice.only_asked or self._is_named(path)


def _respelled(
    wishes: dict[str, Wish], folding: Folding, asked: Iterable[str]
) -> tuple[dict[str, Wish], dict[str, str]]:
    """One spelling for each path, as the disk may ignore case. Also the files that lose out."""
    spellings: dict[str, str] = {}

    def spelled(path: str) -> str:
        if (key := folding.key(path)) not in spellings:
            above, name = os.path.split(path)
            spellings[key] = os.path.join(spelled(above), name) if name else path
        return spellings[key]

    found: dict[str, Wish] = {}
    clashes, named = {}, set(asked)
    for path in sorted(wishes, key=lambda each: (each not in named, not wishes[each].version)):
        version = wishes[path].version
        if spelled(path) not in found:
            found[spelled(path)] = wishes[path]
        elif version and version.kind is not EntryKind.FOLDER:
            clashes[path] = spelled(path)
    return found, clashes
