"""Checking a store's snapshots for missing or damaged objects."""

import os
from collections.abc import Iterable

from ..model.errors import StoreError
from ..model.reports import OnProgress, Progress
from .store import TREE_MODE, ObjectStore

_NOTHING_LOST: frozenset[str] = frozenset()


class Inspection:
    """An integrity check that reads each object once and verifies its hash."""

    def __init__(self, store: ObjectStore, progress: OnProgress) -> None:
        self._store, self._progress = store, progress
        self._losses: dict[str, frozenset[str]] = {}
        self.bad: dict[str, str] = {}
        """Each missing or damaged object, with a path that it had."""

    def losses(self, snapshots: Iterable[str]) -> dict[str, set[str]]:
        """The lost paths of each damaged snapshot. An empty path means the whole snapshot."""
        found = {snapshot: self._check(snapshot, True, "") for snapshot in set(snapshots)}
        return {snapshot: set(map(_in_project, lost)) for snapshot, lost in found.items() if lost}

    def _check(self, identifier: str, is_tree: bool, path: str) -> frozenset[str]:
        if identifier not in self._losses:
            self._progress(Progress("Checking the store", len(self._losses)))
            try:
                entries = self._store.read_tree(identifier) if is_tree else []
                if not is_tree:
                    self._store.read_blob(identifier)
            except StoreError:
                self.bad[identifier], lost = _in_project(path), [""]
            else:
                lost = [
                    f"/{name}{below}"
                    for mode, name, raw in ((m, os.fsdecode(n), r) for m, n, r in entries)
                    for below in self._check(raw.hex(), mode == TREE_MODE, f"{path}/{name}")
                ]
            self._losses[identifier] = frozenset(lost) if lost else _NOTHING_LOST
        return self._losses[identifier]


def _in_project(path: str) -> str:
    """Strip the first component, which names a part of the snapshot such as `files`."""
    return path[1:].partition("/")[2]
