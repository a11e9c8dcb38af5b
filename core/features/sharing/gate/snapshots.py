"""Copying snapshots without the files that the gate withholds.

Each is marked as uncovered, so that a restore at the other end lists it and leaves it alone.
"""

from collections.abc import Container
from dataclasses import dataclass

from ....objects import listings
from ....objects.listings import Listing, Node, PrivateRules
from ....objects.snapshots import join
from ....objects.store import ObjectStore
from ....workspace.databases import main_file
from .gate import HOLDS_SECRET, Gate
from .paths import PRIVATE, private_part


@dataclass
class SnapshotFilter:
    """`sent` holds the objects that the receiver has. Without a `target`, this only scans."""

    gate: Gate
    source: ObjectStore
    sent: Container[str]
    target: ObjectStore | None = None
    redact: bool = False

    def __post_init__(self) -> None:
        self.paths: set[str] = set()
        """The files that passed the gate."""
        self._folders: dict[tuple[str, Node], Node] = {}
        self._copied: set[str] = set()
        self._private_names: dict[str, list[str]] = {}
        named = {*self.gate.private.named, *map(private_part, self.gate.private.named)}
        for folder, _, name in (path.rpartition("/") for path in named):
            self._private_names.setdefault(folder, []).append(name)

    def copy(self, snapshot: str, where: str = "") -> str:
        node = self._folder(listings.read_root(self.source, snapshot)[0], "", where)
        return listings.write_root(self.target, node, PrivateRules()) if self.target else snapshot

    def _folder(self, node: Node, folder: str, where: str) -> Node:
        if (folder, node) not in self._folders:
            listing = listings.read_listing(self.source, node)
            for name, reason in self._reasons(listing, folder, where).items():
                del listing.entries[name]
                listing.folders.pop(name, None)
                listing.uncovered[name] = f"left out by the sender: {reason}"
            # Mark absent private files too, or a restore would delete the receiver's own copy.
            for name in set(self._private_names.get(folder, ())) - listing.entries.keys():
                listing.uncovered.setdefault(name, f"left out by the sender: {PRIVATE}")
            for name, entry in listing.entries.items():
                path = join(folder, name)
                if entry.blob:
                    self._pass(path, entry.blob)
                else:
                    listing.folders[name] = self._folder(listing.folders[name], path, where)
            copy = listings.write_listing(self.target, listing) if self.target else node
            self._folders[folder, node] = copy
        return self._folders[folder, node]

    def _reasons(self, listing: Listing, folder: str, where: str) -> dict[str, str]:
        reasons = {}
        for name, entry in listing.entries.items():
            path, scan = join(folder, name), entry.blob not in self.sent
            if reason := self.gate.withholds(path, entry, where, self.redact, scan):
                reasons[name] = reason
        # A database without its log, or a log without its database, is not the same data.
        flagged = {main_file(name) for name in reasons if reasons[name] == HOLDS_SECRET}
        units = (name for name in listing.entries if flagged and main_file(name) in flagged)
        return dict.fromkeys(units, HOLDS_SECRET) | reasons

    def _pass(self, path: str, blob: str) -> None:
        self.paths.add(path)
        if self.target and blob not in self._copied and blob not in self.sent:
            self._copied.add(blob)
            self.target.write_blob(self.source.read_blob(blob))
