"""Copying imported snapshots from a staging repository into the project's store."""

from ...objects.listings import Node, PrivateRules, read_root, write_root
from ...objects.store import TREE_MODE, ObjectStore


class Copier:
    """Private files are never copied."""

    def __init__(self, source: ObjectStore, target: ObjectStore) -> None:
        self._source = source
        self._target = target
        self._copies: dict[str, str] = {}

    def snapshot(self, snapshot: str) -> str:
        node, _ = read_root(self._source, snapshot)
        files, exceptions = (part and self._copy(part, tree=True) for part in node[:2])
        return write_root(self._target, Node(files, exceptions), PrivateRules())

    def _copy(self, identifier: str, tree: bool) -> str:
        if identifier not in self._copies:
            if tree:
                copy = self._target.write_tree(
                    (mode, name, bytes.fromhex(self._copy(raw.hex(), mode == TREE_MODE)))
                    for mode, name, raw in self._source.read_tree(identifier)
                )
            else:
                copy = self._target.write_blob(self._source.read_blob(identifier))
            self._copies[identifier] = copy
        return self._copies[identifier]
