"""A restore's target: the snapshot and paths asked for, spelled as the disk spells them now."""

import posixpath
from collections.abc import Iterable, Mapping
from itertools import filterfalse

from msgspec import Struct

from ..model.files import Entry
from ..objects.snapshots import Difference, check_path, edit, entry_at, join, walk
from ..objects.store import ObjectStore
from .contents import Contents
from .coverage import Coverage, PastCoverage, ancestors, is_under
from .databases import SIDE_SUFFIXES, is_database, main_file
from .names import EXACT, all_on_disk
from .obstacles import has_database_header
from .spelling import Respelling, in_snapshot


class Target(Struct, frozen=True):
    snapshot: str
    paths: tuple[str, ...] | None = None
    """Restore only these paths, recursively. None means all, and empty means only `overrides`."""
    overrides: Mapping[str, Entry | None] = {}
    """Entries that replace the snapshot's. None means that the path is to be deleted."""
    vacated: frozenset[str] = frozenset()
    """Uncovered paths that the restore's `Companion` takes away first."""


class ResolvedTarget:
    def __init__(self, store: ObjectStore, coverage: Coverage, target: Target, current: str):
        self.store, self._folding = store, coverage.folding
        self.disk = Contents(coverage.root, target.vacated)
        self.databases: list[list[str]] = []
        """The files of each database that will change, its main file first."""
        self._side_files: dict[str, list[str]] = {}
        typed = _chosen_paths(target)
        respelling = Respelling(store, self.disk, typed or ())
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
            if self.is_chosen(located[path]) or self.has_chosen_below(located[path])
        }

    def is_chosen(self, path: str) -> bool:
        return self.paths is None or is_under(path, self.paths)

    def is_all_chosen(self, path: str, snapshot: str) -> bool:
        """Whether a path is chosen, or is a folder with chosen paths in it and no other files."""
        if self.is_chosen(path):
            return True
        files = (inner for inner, entry in walk(self.store, snapshot, path) if entry.blob)
        return self.has_chosen_below(path) and all(map(self.is_chosen, files))

    def has_chosen_below(self, folder: str) -> bool:
        return any(folder in ancestors(each) for each in self.paths or ())

    def choose_whole_databases(self, differences: list[Difference]) -> None:
        """Add the other files of each database that is to change.

        A side file that the target lacks has to go, even an ignored one.
        """
        mains = set(self._located({main_file(each.path) for each in differences}).values())
        for main in sorted(mains):
            files = self._database_at(main)
            if not (files and any(map(self.is_chosen, files))):
                continue
            self.databases.append(files)
            if self.paths is not None:
                self.paths.update(files)
            folder, _, name = main.rpartition("/")
            if self.past.entry(main) or name in self.disk.readable_names_in(folder):
                for absent in filterfalse(self.past.entry, files[1:]):
                    self.overrides.setdefault(absent, None)

    def _database_at(self, main: str) -> list[str]:
        """A database's main file and side files. Empty unless it is a database with side files."""
        folder = main.rpartition("/")[0]
        if folder not in self._side_files:
            names = {*self.disk.readable_names_in(folder), *self.past.listing(folder).entries}
            paths = (join(folder, name) for name in sorted(names) if name.endswith(SIDE_SUFFIXES))
            self._side_files[folder] = [path for path in paths if not self._is_folder(path)]
        key = self._folding.key
        sides = (path for path in self._side_files[folder] if key(main_file(path)) == key(main))
        files = [main, *sides]
        if len(files) == 1 or self._is_folder(main):
            return []
        known = is_database(main, b"") or self.past.has_database(main)
        return files if known or has_database_header(self.disk.root, main) else []

    def _is_folder(self, path: str) -> bool:
        return bool(self.disk.readable_names_in(path) or self.past.listing(path).entries)

    def _overrides(self, target: Target) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = {}
        for path, place in self._located(target.overrides).items():
            entry = target.overrides[path]
            # Where a file and a folder change places, a `Difference` has None for the folder.
            replaced_by_folder = self.past.listing(place).entries
            respelled = self.past.entry(place) and not entry_at(self.store, target.snapshot, path)
            if entry or not (replaced_by_folder or respelled or found.get(place)):
                found[place] = entry
        return found

    def _located(self, paths: Iterable[str]) -> dict[str, str]:
        """Each path as the disk spells it or, where the disk lacks it, as the target does."""
        paths = list(paths)
        if self._folding == EXACT and not self.renames:
            return dict(zip(paths, paths, strict=True))
        return {
            path: in_snapshot(self.store, self.snapshot, there, self._folding)
            for path, there in zip(paths, all_on_disk(self.disk.root, paths), strict=True)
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
