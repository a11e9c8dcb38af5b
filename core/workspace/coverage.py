"""Which paths are covered: now, and at the time of a snapshot."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..config import MEGABYTE, Recording
from ..errors import StoreError
from ..reports import Skipped
from ..storage.disk import replace_file, store_errors
from ..storage.listings import (
    Entry,
    EntryKind,
    Listing,
    Node,
    PrivateRules,
    read_listing,
    read_root,
)
from ..storage.objects import ObjectStore
from .ignore import IGNORE_FILE, Rules, parse_patterns

HELD_OUT = "was ignored until a restore"
DATA_FOLDER = "holds turntree's or an agent's own data"
PURGED = "purged from history"
LINKED_WORKTREE = "a linked worktree, which is a project of its own"
IGNORED_THEN = "was ignored at the checkpoint"

_LEAST_RESCUE_LIMIT = 256 * MEGABYTE


def ancestors(path: str) -> Iterator[str]:
    """The folders that a path lies in, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


class Coverage:
    """A folder's own exceptions to git's rules."""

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
        self.keep = Rules().extended("", settings.keep)
        self.excluded = dict.fromkeys(purged, PURGED) | {
            str(path.relative_to(root)): DATA_FOLDER
            for path in map(Path.resolve, excluded)
            if path.is_relative_to(root)
        }
        """The paths that are neither recorded nor restored, and why."""
        self._file = state / "coverage.json"
        try:
            saved = json.loads(self._file.read_bytes()) if os.path.exists(self._file) else {}
            self._set(saved.get("adopted", ()), saved.get("held_out", ()))
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise StoreError(
                f"{self._file} cannot be read: {error}",
                "Delete it. Ignored files that agents edited are covered again at their next edit.",
            ) from error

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
        self.held_out = frozenset(held_out)
        self.above_adopted = {folder for path in self.adopted for folder in ancestors(path)}
        self.private_rules = PrivateRules(self.settings.keep, tuple(sorted(self.adopted)))


class _PastFolder(NamedTuple):
    listing: Listing
    rules: Rules
    hidden: Skipped | None
    """The folder, this one or one above it, that the snapshot did not look into."""


class PastCoverage:
    """Answers whether a snapshot would have held a path, had the path been there."""

    def __init__(self, store: ObjectStore, snapshot: str) -> None:
        self._store = store
        node, rules = read_root(store, snapshot)
        self.covers_private = rules != PrivateRules()
        self._keep = Rules().extended("", rules.keep)
        self._adopted = set(rules.adopted)
        self._folders = {"": self._read("", node, Rules(), None)}

    def listing(self, folder: str) -> Listing:
        return self._folder(folder).listing

    def entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self.listing(folder).entries.get(name)

    def blind_spot(self, path: str, is_folder: bool) -> Skipped | None:
        """Why the snapshot says nothing about a path, naming it or a folder above it."""
        above, _, name = path.rpartition("/")
        parent = self._folder(above)
        if reason := parent.listing.uncovered.get(name):
            return Skipped(path, f"not in the checkpoint ({reason})")
        if path in self._adopted and (
            parent.hidden is None or parent.hidden.reason == IGNORED_THEN
        ):
            return None
        if parent.hidden:
            return parent.hidden
        if parent.rules.match(path, is_folder) and (is_folder or not self._keep.match(path, False)):
            return Skipped(path, IGNORED_THEN)
        return None

    def _folder(self, path: str) -> _PastFolder:
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = self._folder(above)
            node = parent.listing.folders.get(name)
            if node is None and name in parent.listing.entries:
                # A file stood here, so nothing below it existed, ignored or not.
                self._folders[path] = _PastFolder(Listing(), Rules(), None)
            else:
                hidden = self.blind_spot(path, is_folder=True)
                self._folders[path] = self._read(path, node or Node(), parent.rules, hidden)
        return self._folders[path]

    def _read(self, path: str, node: Node, rules: Rules, hidden: Skipped | None) -> _PastFolder:
        listing = read_listing(self._store, node)
        if listing.repository or not path:
            rules, hidden = Rules().extended(path, listing.excludes), None
        patterns = listing.ignores
        file = listing.entries.get(IGNORE_FILE)
        if file and file.blob and file.kind is EntryKind.FILE:
            patterns = parse_patterns(self._store.read_blob(file.blob))
        return _PastFolder(listing, rules.extended(path, patterns), hidden)
