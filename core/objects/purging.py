"""Rewriting snapshots without some paths."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from .listings import Node, read_listing, read_root, write_listing, write_root
from .snapshots import join
from .store import Lease, ObjectStore


class Purger:
    """Removes paths from snapshots, and marks them uncovered so that a restore leaves them alone.

    A folder that many snapshots share is rewritten once.
    """

    def __init__(self, store: ObjectStore, paths: Iterable[str], reason: str) -> None:
        self._store, self._paths, self._reason = store, frozenset(paths), reason
        self._folders: dict[tuple[Node, frozenset[str]], Node] = {}
        self._snapshots: dict[str, str] = {}
        self._leases: list[Lease] = []

    def without(self, snapshot: str) -> str:
        if snapshot not in self._snapshots:
            with self._store.lock:
                node, rules = read_root(self._store, snapshot)
                clean = self._rewrite(node, self._paths)
                result = snapshot if clean == node else write_root(self._store, clean, rules)
                self._leases.append(self._store.lease(result))
            self._snapshots[snapshot] = result
        return self._snapshots[snapshot]

    def _rewrite(self, node: Node, paths: frozenset[str]) -> Node:
        if (node, paths) in self._folders:
            return self._folders[node, paths]
        listing, changed = read_listing(self._store, node), False
        for name in paths & listing.entries.keys():
            del listing.entries[name]
            listing.folders.pop(name, None)
            listing.uncovered[name], changed = self._reason, True
        for name, below in _by_first_name(paths).items():
            inner = listing.folders.get(name)
            if inner and (clean := self._rewrite(inner, below)) != inner:
                listing.folders[name], changed = clean, True
                listing.entries[name] = replace(listing.entries[name], private=False)
        self._folders[node, paths] = write_listing(self._store, listing) if changed else node
        return self._folders[node, paths]


class Finder:
    """Finds the versions of files in many snapshots, and reads a shared folder once."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._seen: dict[tuple[Node, str], bool] = {}
        self.blobs: defaultdict[str, set[str]] = defaultdict(set)
        """The paths at which each blob was found."""

    def search(self, snapshot: str, paths: Iterable[str] | None = None) -> bool:
        """Add the files under `paths` (None for all) to `blobs`. True if any path was found."""
        wanted = None if paths is None else frozenset(paths)
        return self._visit(read_root(self._store, snapshot)[0], "", wanted)

    def _visit(self, node: Node, folder: str, wanted: frozenset[str] | None) -> bool:
        if (node, folder) not in self._seen:
            listing, found = read_listing(self._store, node), False
            deeper = _by_first_name(wanted or ())
            for name, entry in listing.entries.items():
                path, whole = join(folder, name), wanted is None or name in wanted
                found |= whole
                if entry.blob and whole:
                    self.blobs[entry.blob].add(path)
                elif not entry.blob and (whole or name in deeper):
                    below = None if whole else deeper[name]
                    found |= self._visit(listing.folders[name], path, below)
            self._seen[node, folder] = found
        return self._seen[node, folder]


def _by_first_name(paths: Iterable[str]) -> dict[str, frozenset[str]]:
    deeper = defaultdict(set)
    for path in paths:
        name, _, rest = path.partition("/")
        if rest:
            deeper[name].add(rest)
    return {name: frozenset(below) for name, below in deeper.items()}
