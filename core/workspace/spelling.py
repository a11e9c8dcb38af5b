"""Matching a snapshot's names with a disk that may spell them otherwise.

A restore is planned and carried out in the disk's present spelling, and ends by renaming. That way
a folder whose case changes takes its uncovered files along.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ..objects.listings import Listing, Node, read_listing, read_root, write_listing, write_root
from ..objects.snapshots import join, list_folder
from ..objects.store import ObjectStore
from ..text import legible_name
from .contents import Contents
from .coverage import ancestors
from .names import EXACT, LOOSEST, Folding, difference, listed_as, tested_folding


def in_snapshot(store: ObjectStore, snapshot: str, path: str, folding: Folding) -> str:
    """A path as a snapshot spells it, as far as the snapshot has it."""
    if folding == EXACT:
        return path
    found = ""
    for name in path.split("/"):
        found = join(found, folding.match(name, list_folder(store, snapshot, found)) or name)
    return found


def renamed(store: ObjectStore, snapshot: str, names: Mapping[str, str]) -> str:
    """The snapshot with a new last name for each of these paths."""
    above = {folder for path in names for folder in ancestors(path)}

    def visit(node: Node, folder: str) -> Node:
        listing = read_listing(store, node)
        for name in list(listing.entries):
            path = join(folder, name)
            if path in above and name in listing.folders:
                listing.folders[name] = visit(listing.folders[name], path)
            if path in names:
                listing.entries[names[path]] = listing.entries.pop(name)
                if name in listing.folders:
                    listing.folders[names[path]] = listing.folders.pop(name)
        return write_listing(store, listing)

    node, rules = read_root(store, snapshot)
    return write_root(store, visit(node, ""), rules) if names else snapshot


class Respelling:
    """Rewrites a target in the disk's present spelling, with one entry for each name there."""

    def __init__(self, store: ObjectStore, disk: Contents, preferred: Collection[str]) -> None:
        """When target paths collide, keep the `preferred` one, or else the one on the disk."""
        self._root, self._store = disk.root, store
        self._names_in, self._preferred = disk.readable_names_in, preferred
        self._foldings: dict[str, Folding] = {}
        self.renames: dict[str, str] = {}
        """The target's own last name for each path that the disk spells otherwise."""
        self.clashes: dict[str, str] = {}
        """The target's paths that the disk cannot hold as they are, and why."""

    def of(self, target: str, current: str) -> str:
        node, rules = read_root(self._store, target)
        result = self._visit([("", node)], read_root(self._store, current)[0], "")
        return target if result == node else write_root(self._store, result, rules)

    def _visit(self, sources: list[tuple[str, Node]], current: Node, folder: str) -> Node:
        """Respell one folder. `sources` are the target's folders, with paths, that map to it."""
        if [node for _, node in sources] == [current]:
            return current
        listings = [(path, read_listing(self._store, node)) for path, node in sources]
        spellings = defaultdict(list)
        for path, listing in listings:
            for name in sorted({*listing.entries, *listing.uncovered}):
                spellings[LOOSEST.key(name)].append((path, listing, name))
        result, now = read_listing(self._store, sources[0][1]), read_listing(self._store, current)
        result.entries, result.folders, result.uncovered = {}, {}, {}
        for alike in spellings.values():
            folding = self._folding(folder) if len(alike) > 1 else EXACT
            groups = defaultdict(list)
            for each in alike:
                groups[folding.key(each[2])].append(each)
            for group in groups.values():
                self._place(group, result, now, folder)
        unchanged = len(sources) == 1 and result == listings[0][1]
        return sources[0][1] if unchanged else write_listing(self._store, result)

    def _place(
        self, group: list[tuple[str, Listing, str]], result: Listing, now: Listing, folder: str
    ) -> None:
        there = group[0][2] if group[0][2] in now.entries else self._listed(folder, group[0][2])
        group.sort(
            key=lambda each: (
                each[2] not in each[1].entries,
                join(each[0], each[2]) not in self._preferred,
                each[2] != there,
            )
        )
        (_, listing, own), *others = group
        name = there or own
        if own in listing.entries:
            result.entries[name] = listing.entries[own]
            if name != own:
                self.renames[join(folder, name)] = own
        if own in listing.uncovered:
            result.uncovered[name] = listing.uncovered[own]
        if own in listing.folders:
            inner = [(join(p, n), each.folders[n]) for p, each, n in group if n in each.folders]
            node = self._visit(inner, now.folders.get(name, Node()), join(folder, name))
            result.folders[name] = node
            if node.files or node.exceptions:
                result.entries[name] = replace(result.entries[name], private=False)
        for path, other, spelling in others:
            merged = spelling in other.folders and own in listing.folders
            if spelling in other.entries and not (merged and spelling == own):
                outcome = "its files are in that folder" if merged else "it is not written"
                self.clashes[join(path, spelling)] = (
                    f"this disk ignores {difference(own, spelling)}, so it is the same name as "
                    f"{legible_name(join(group[0][0], own))}; {outcome}"
                )

    def _listed(self, folder: str, name: str) -> str | None:
        names = self._names_in(folder)
        return listed_as(self._root / folder, name, names) if names else None

    def _folding(self, folder: str) -> Folding:
        # Only a real folder has names, so the probe passes through no symlink.
        place = next((each for each in (folder, *ancestors(folder)) if self._names_in(each)), "")
        if place not in self._foldings:
            self._foldings[place] = tested_folding(self._root / place)
        return self._foldings[place]
