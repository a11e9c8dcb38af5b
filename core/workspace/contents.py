"""Cached listings of a project's folders on disk, with covered and uncovered names alike."""

import os
from collections.abc import Set
from pathlib import Path

from ..objects.snapshots import join
from .access import opened, unless_gone
from .coverage import OTHER_VERSION_CONTROL

_REPOSITORY_MARKERS = OTHER_VERSION_CONTROL | {".git"}
_BARE_REPOSITORY = {"HEAD", "objects", "refs"}


class Contents:
    """Lists folders on demand, and caches the result."""

    def __init__(self, root: Path, hidden: Set[str] = frozenset()) -> None:
        self.root, self._hidden = root, hidden
        self._names: dict[str, set[str]] = {}

    def names_in(self, folder: str) -> set[str]:
        """A folder's names. Empty unless `folder` matches the disk's spelling, case included."""
        if folder not in self._names:
            names: set[str] = set()
            if not folder or self.has(folder):
                with unless_gone(), opened(self.root, folder) as descriptor:
                    names = set(os.listdir(descriptor))
            if self._hidden:
                names = {name for name in names if join(folder, name) not in self._hidden}
            self._names[folder] = names
        return self._names[folder]

    def readable_names_in(self, folder: str) -> set[str]:
        try:
            return self.names_in(folder)
        except PermissionError:
            return set()

    def has(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self.names_in(folder)

    def is_repository(self, folder: str) -> bool:
        return not _REPOSITORY_MARKERS.isdisjoint(self.readable_names_in(folder))

    def is_bare_repository(self, folder: str) -> bool:
        """Whether the folder is a bare repository with objects. An empty one does not count."""
        names_in = self.readable_names_in
        return names_in(folder) >= _BARE_REPOSITORY and bool(
            names_in(f"{folder}/objects") - {"info", "pack"} or names_in(f"{folder}/objects/pack")
        )
