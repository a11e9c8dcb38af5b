"""Copying snapshots without the files that the gate withholds.

Each is marked as uncovered, so that a restore at the other end lists it and leaves it alone.
"""

from collections.abc import Container

from ....objects.listings import (
    Listing,
    Node,
    PrivateRules,
    read_listing,
    read_root,
    write_listing,
    write_root,
)
from ....objects.snapshots import join
from ....objects.store import ObjectStore
from ....workspace.databases import main_file
from .gate import HOLDS_SECRET, Gate
from .paths import PRIVATE, private_part


class SnapshotFilter:
    """`sent` holds the objects that the other side has. Without a `target`, it only looks."""

    def __init__(
        self,
        gate: Gate,
        source: ObjectStore,
        sent: Container[str],
        target: ObjectStore | None = None,
        redact: bool = False,
    ) -> None:
        self.paths: set[str] = set()
        """The files that have passed."""
        self._gate, self._source, self._sent = gate, source, sent
        self._target, self._redact = target, redact
        self._folders: dict[tuple[str, Node], Node] = {}
        self._copied: set[str] = set()
        self._private_names: dict[str, list[str]] = {}
        named = {*gate.private.named, *map(private_part, gate.private.named)}
        for folder, _, name in (path.rpartition("/") for path in named):
            self._private_names.setdefault(folder, []).append(name)

    def copy(self, snapshot: str, where: str = "") -> str:
        node = self._folder(read_root(self._source, snapshot)[0], "", where)
        return write_root(self._target, node, PrivateRules()) if self._target else snapshot

    def _folder(self, node: Node, folder: str, where: str) -> Node:
        if (folder, node) not in self._folders:
            listing = read_listing(self._source, node)
            for name, reason in self._reasons(listing, folder, where).items():
                del listing.entries[name]
                listing.folders.pop(name, None)
                listing.uncovered[name] = f"left out by the sender: {reason}"
            # The other side's own is not to be deleted because ours had not yet been made.
            for name in set(self._private_names.get(folder, ())) - listing.entries.keys():
                listing.uncovered.setdefault(name, f"left out by the sender: {PRIVATE}")
            for name, entry in listing.entries.items():
                path = join(folder, name)
                if entry.blob:
                    self._pass(path, entry.blob)
                else:
                    listing.folders[name] = self._folder(listing.folders[name], path, where)
            copy = write_listing(self._target, listing) if self._target else node
            self._folders[folder, node] = copy
        return self._folders[folder, node]

    def _reasons(self, listing: Listing, folder: str, where: str) -> dict[str, str]:
        reasons = {}
        for name, entry in listing.entries.items():
            path, scan = join(folder, name), entry.blob not in self._sent
            if reason := self._gate.withholds(path, entry, where, self._redact, scan):
                reasons[name] = reason
        # A database without its log, or a log without its database, is not the same data.
        flagged = {main_file(name) for name in reasons if reasons[name] == HOLDS_SECRET}
        units = (name for name in listing.entries if flagged and main_file(name) in flagged)
        return dict.fromkeys(units, HOLDS_SECRET) | reasons

    def _pass(self, path: str, blob: str) -> None:
        self.paths.add(path)
        if self._target and blob not in self._copied and blob not in self._sent:
            self._copied.add(blob)
            self._target.write_blob(self._source.read_blob(blob))
