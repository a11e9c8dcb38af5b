"""Which paths are covered (recorded and restored): now, and at the time of a snapshot."""

import json
import os
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import NamedTuple

from ..disk import replace_file, store_errors
from ..model.config import MEGABYTE, Recording
from ..model.errors import StoreError
from ..model.files import Entry, EntryKind
from ..model.reports import Skipped
from ..objects.listings import Listing, Node, PrivateRules, read_listing, read_root
from ..objects.snapshots import VERSION_CONTROL, join
from ..objects.store import ObjectStore
from .databases import database_files, holds_data, is_database, main_file
from .ignore import IGNORE_FILE, Rules, parse_patterns
from .keep import Keep, Reach
from .names import EXACT, Folding, known_folding, real_path
from .rebuildable import Rebuildable

HELD_OUT = "was ignored until a restore"
DATA_FOLDER = "holds turntree's or an agent's own data"
PURGED = "purged from history"
IGNORED_THEN = "was ignored at the checkpoint"

OTHER_VERSION_CONTROL = frozenset(
    {".hg", ".jj", ".sl", ".svn", ".bzr", ".pijul", ".dolt", "_darcs", ".fslckout", "_FOSSIL_"}
)
"""Restoring one of these would take commits out of the log, so they are left alone like `.git`."""

_LEAST_RESCUE_LIMIT = 256 * MEGABYTE


def ancestors(path: str) -> Iterator[str]:
    """The folders that a path lies in, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def is_under(path: str, places: Set[str]) -> bool:
    """Whether a path is one of `places`, or is inside one."""
    return path in places or not places.isdisjoint(ancestors(path))


class Coverage:
    """A project's exceptions to git's ignore rules: kept, adopted, held-out and excluded paths."""

    def __init__(
        self,
        root: Path,
        settings: Recording,
        state: Path,
        excluded: Iterable[Path],
        purged: Iterable[str] = (),
    ) -> None:
        self.settings = settings
        self.size_limit = int(settings.max_file_mb * MEGABYTE)
        self.rescue_limit = max(self.size_limit, _LEAST_RESCUE_LIMIT)
        """The largest uncovered file that a restore will save in order to overwrite it."""
        self.root = root
        self._folding = known_folding(root)
        self._reasons = dict.fromkeys(purged, PURGED) | {
            str(path.relative_to(root)): DATA_FOLDER
            for path in map(real_path, excluded)
            if path.is_relative_to(root)
        }
        self._file = state / "coverage.json"
        try:
            saved = json.loads(self._file.read_bytes()) if os.path.exists(self._file) else {}
            self._set(saved.get("adopted", ()), saved.get("held_out", ()))
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise StoreError(
                f"{self._file} cannot be read: {error}",
                "Delete it. Ignored files that agents edited are covered again at their next edit.",
            ) from error

    @property
    def folding(self) -> Folding:
        return self._folding or EXACT

    def learn_folding(self) -> None:
        """Detect how the disk compares names, if it had no name to test with before."""
        if self._folding is None:
            self._folding = known_folding(self.root)
            self._set(self.adopted, self.held_out)

    def exclusion(self, path: str) -> str | None:
        """Why a path is neither recorded nor restored."""
        if path.rpartition("/")[2] in OTHER_VERSION_CONTROL:
            return VERSION_CONTROL
        return self._excluded.get(self.folding.key(path))

    def excluded_among(self, folder: str, names: Iterable[str]) -> Set[str]:
        """Those of a folder's names that have an `exclusion`."""
        if not self._excluded:
            return OTHER_VERSION_CONTROL.intersection(names)
        return {name for name in names if self.exclusion(join(folder, name))}

    def is_adopted(self, path: str) -> bool:
        return self.folding.key(path) in self._adopted

    def is_above_adopted(self, folder: str) -> bool:
        return self.folding.key(folder) in self._above_adopted

    def may_keep_below(self, ignored_folder: str) -> bool:
        reach = self.keep.reach(ignored_folder)
        if reach is Reach.SEARCH:
            return not self.rebuildable.has_folder(ignored_folder)
        return reach is not None

    def is_held_out(self, folder: str) -> bool:
        return self.folding.key(folder) in self._held_out

    def update(
        self, adopted: Iterable[str] | None = None, held_out: Iterable[str] | None = None
    ) -> None:
        lists = {
            "adopted": sorted(self.adopted if adopted is None else adopted),
            "held_out": sorted(self.held_out if held_out is None else held_out),
        }
        with store_errors("record what is covered"):
            replace_file(self._file, json.dumps(lists).encode(), durable=True)
        self._set(**lists)

    def _set(self, adopted: Iterable[str], held_out: Iterable[str]) -> None:
        self.adopted = frozenset(adopted)
        """Ignored files that are covered all the same, because an agent edited them."""
        self.held_out = frozenset(held_out)
        """Folders that a restore stopped ignoring. They stay uncovered until `turntree include`."""
        self.keep = Keep(self.settings.keep, self.folding)
        self.rebuildable = Rebuildable(self.root, self.settings.rebuildable, self.folding)
        self._excluded = {self.folding.key(path): why for path, why in self._reasons.items()}
        self._adopted = set(map(self.folding.key, self.adopted))
        self._above_adopted = {folder for path in self._adopted for folder in ancestors(path)}
        self._held_out = set(map(self.folding.key, self.held_out))
        adopted = tuple(sorted(self.adopted))
        self.private_rules = PrivateRules(self.settings.keep, adopted, self.keep.names_folders)


class _PastFolder(NamedTuple):
    listing: Listing
    rules: Rules
    hidden: Skipped | None
    """The folder, this one or one above it, that the snapshot did not look into."""
    searched: bool = False
    """Whether it is ignored, and the snapshot looked into it for what `recording.keep` names."""


class PastCoverage:
    """Answers whether a snapshot would have held a path, had the path been there."""

    def __init__(self, store: ObjectStore, snapshot: str) -> None:
        self._store = store
        node, rules = read_root(store, snapshot)
        self.covers_private = rules != PrivateRules()
        self._adopted = set(rules.adopted)
        self._folders = {"": self._read("", node, Rules(), None)}
        folding = self._folders[""].rules.folding
        self._keep = Keep(rules.keep, folding, files_only=not rules.keeps_folders)

    def listing(self, folder: str) -> Listing:
        return self._folder(folder).listing

    def entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self.listing(folder).entries.get(name)

    def blind_spot(self, path: str, is_folder: bool) -> Skipped | None:
        """Why the snapshot would not have covered a path, naming it or an ancestor; or None."""
        above, _, name = path.rpartition("/")
        parent = self._folder(above)
        if reason := parent.listing.uncovered.get(name):
            return Skipped(path, f"not in the checkpoint ({reason})")
        if not is_folder and (main := main_file(path)) != path and self.has_database(main):
            return None
        hidden = parent.hidden
        if path in self._adopted and (hidden is None or hidden.reason == IGNORED_THEN):
            return None
        if hidden:
            return hidden
        if not (parent.searched or parent.rules.match(path, is_folder)):
            return None
        if is_folder:
            is_kept = self._keep.reach(path) is Reach.WHOLE
        else:
            is_kept = self._keep.has_file(path, parent.searched)
        return None if is_kept else Skipped(path, IGNORED_THEN)

    def is_ignored_folder(self, path: str) -> bool:
        """Whether the snapshot looked into a folder for some files at most."""
        return bool(self.blind_spot(path, is_folder=True)) or self._folder(path).searched

    def spelling(self, path: str, folding: Folding) -> str:
        """A path with its last name as the snapshot spells it."""
        folder, _, name = path.rpartition("/")
        if folding == EXACT or name in (names := self.listing(folder).entries):
            return path
        return join(folder, folding.match(name, names) or name)

    def side_files(self, main: str, folding: Folding) -> dict[str, Entry]:
        """The snapshot's side files of `main`, by path, whether or not `main` is a database."""
        paths = (self.spelling(path, folding) for path in database_files(main)[1:])
        return {path: entry for path in paths if (entry := self.entry(path)) and entry.blob}

    def lacks_side_file(self, main: str) -> bool:
        """Whether a database had a side file with data in it that was left out."""
        folder, _, name = main.rpartition("/")
        sides = filter(holds_data, database_files(name)[1:])
        left_out = self.listing(folder).uncovered.keys()
        return not left_out.isdisjoint(sides) and self.has_database(main)

    def has_database(self, main: str) -> bool:
        entry = self.entry(main)
        if not (entry and entry.blob and entry.kind is EntryKind.FILE):
            return False
        return is_database(main, b"") or is_database(main, self._store.read_blob(entry.blob))

    def _folder(self, path: str) -> _PastFolder:
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = self._folder(above)
            node = parent.listing.folders.get(name)
            if node is None and name in parent.listing.entries:
                # A file stood here, so nothing below it existed, ignored or not.
                self._folders[path] = _PastFolder(Listing(), Rules(), None)
            else:
                searched = self._was_searched(path, parent)
                hidden = None if searched else self.blind_spot(path, is_folder=True)
                folder = self._read(path, node or Node(), parent.rules, hidden)
                searched = searched and not folder.listing.repository
                self._folders[path] = folder._replace(searched=searched)
        return self._folders[path]

    def _was_searched(self, path: str, parent: _PastFolder) -> bool:
        name, reach = path.rpartition("/")[2], self._keep.reach(path)
        if reach is None or parent.hidden or name in parent.listing.uncovered:
            return False
        # A search passes over rebuildable folders, so only files from it prove that it was made.
        if reach is Reach.SEARCH and name not in parent.listing.folders:
            return False
        return parent.searched or parent.rules.match(path, True)

    def _read(self, path: str, node: Node, rules: Rules, hidden: Skipped | None) -> _PastFolder:
        listing = read_listing(self._store, node)
        if listing.repository or not path:
            rules = Rules(folding=Folding(*listing.folding)).extended(path, listing.excludes)
            hidden = None
        patterns = listing.ignores
        file = listing.entries.get(IGNORE_FILE)
        if file and file.blob and file.kind is EntryKind.FILE:
            patterns = parse_patterns(self._store.read_blob(file.blob))
        return _PastFolder(listing, rules.extended(path, patterns), hidden)
