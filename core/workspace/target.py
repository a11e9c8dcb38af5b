"""What a restore is to achieve, in the names that the disk has now."""

import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from ..storage.objects import ObjectStore
from ..storage.snapshots import Difference, Entry, check_path, edit, entry_at, walk
from .contents import Contents
from .coverage import PastCoverage, ancestors
from .databases import database_files, is_database, main_file
from .names import EXACT, Folding, all_on_disk
from .obstacles import has_database_header
from .spelling import Respelling, in_snapshot


class Target(Struct, frozen=True):
    snapshot: str
    paths: tuple[str, ...] | None = None
    """Restore only these, and what is below them. Empty stands for the overrides alone."""
    overrides: Mapping[str, Entry | None] = {}
    """These win over the snapshot. None means known to be absent, and so to be deleted."""


class ResolvedTarget:
    def __init__(
        self,
        root: Path,
        store: ObjectStore,
        contents: Contents,
        folding: Folding,
        target: Target,
        current: str,
    ) -> None:
        self._root, self._store, self._contents, self._folding = root, store, contents, folding
        typed = _chosen_paths(target)
        respelling = Respelling(root, store, contents, typed or ())
        self.snapshot = respelling.of(target.snapshot, current)
        self.renames = respelling.renames
        self.past = PastCoverage(store, self.snapshot)
        self.paths = None if typed is None else set(self._located(typed).values())
        self.overrides = self._overrides(target)
        self.wanted = edit(store, self.snapshot, self.overrides)
        located = self._located(respelling.clashes)
        self.clashes = {
            path: reason
            for path, reason in respelling.clashes.items()
            if self.is_chosen(located[path])
        }

    def is_chosen(self, path: str) -> bool:
        return self.paths is None or not self.paths.isdisjoint([path, *ancestors(path)])

    def is_all_chosen(self, path: str, snapshot: str) -> bool:
        """Whether a path is chosen, or is a folder with chosen paths in it and no other files."""
        if self.is_chosen(path):
            return True
        files = (inner for inner, entry in walk(self._store, snapshot, path) if entry.blob)
        above = any(path in ancestors(each) for each in self.paths or ())
        return above and all(map(self.is_chosen, files))

    def choose_whole_databases(self, differences: list[Difference]) -> set[str]:
        """Add the other files of each database that is to change. Returns their main files.

        A side file that the target lacks has to go, even an ignored one.
        """
        candidates = {main_file(each.path) for each in differences}
        found = {main for main in candidates if self._is_chosen_database(main)}
        for main in found:
            files = self.past.database_files(main)
            if self.paths is not None:
                self.paths.update(files)
            if files.get(main) or self._is_on_disk(main):
                absent = [path for path, entry in files.items() if not entry and path != main]
                self.overrides = dict.fromkeys(absent) | self.overrides
        return found

    def _is_chosen_database(self, main: str) -> bool:
        sides = database_files(main)[1:]
        return (
            any(self._is_on_disk(path) or self.past.entry(path) for path in sides)
            and any(map(self.is_chosen, (main, *sides)))
            and not (self._contents.readable_names_in(main) or self.past.listing(main).entries)
            and (
                is_database(main, b"")
                or self.past.has_database(main)
                or has_database_header(self._root, main)
            )
        )

    def _is_on_disk(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self._contents.readable_names_in(folder)

    def _overrides(self, target: Target) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = {}
        for path, place in self._located(target.overrides).items():
            entry = target.overrides[path]
            # Where a file and a folder change places, a `Difference` has None for the folder.
            replaced_by_folder = self.past.listing(place).entries
            respelled = self.past.entry(place) and not entry_at(self._store, target.snapshot, path)
            if entry or not (replaced_by_folder or respelled or found.get(place)):
                found[place] = entry
        return found

    def _located(self, paths: Iterable[str]) -> dict[str, str]:
        """Each path as the disk spells it or, where the disk lacks it, as the target does."""
        paths = list(paths)
        if self._folding == EXACT and not self.renames:
            return dict(zip(paths, paths, strict=True))
        return {
            path: in_snapshot(self._store, self.snapshot, there, self._folding)
            for path, there in zip(paths, all_on_disk(self._root, paths), strict=True)
        }


def _chosen_paths(target: Target) -> set[str] | None:
    for path in target.overrides:
        check_path(path)
    if target.paths is None:
        return None
    paths = {posixpath.normpath(path) for path in target.paths} or set(target.overrides)
    for path in paths - {"."}:
        check_path(path)
    return None if "." in paths else paths
