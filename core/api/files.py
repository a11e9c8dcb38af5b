"""Snapshot files and their diffs. Import this module late: it loads pygit2, which is slow."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..features.history import differences as comparing
from ..features.history.fragments import fragment_changes
from ..features.record.client import snapshot_of
from ..model.files import Edit, FileChange
from ..objects import diff, snapshots
from ..objects import patch as patches
from ..objects.diff import HUGE, edits, hunks_between, split_lines, summarise
from ..objects.snapshots import join
from ..objects.store import ObjectStore
from ..workspace.ignored_files import changes_between
from .access import Connected, access, on_project, on_store

if TYPE_CHECKING:
    from ..features.sharing.gate.paths import PrivatePaths

__all__ = ["HUGE", "edits", "hunks_between", "join", "split_lines", "summarise"]


class Contents:
    """Reads the contents of entries. `objects.diff` describes each function."""

    def __init__(self, store: ObjectStore) -> None:
        self.content = partial(diff.content, store)
        self.size = partial(diff.size, store)
        self.texts = partial(diff.texts, store)
        self.line_counts = partial(diff.line_counts, store)


contents = on_store(Contents)
snapshot = on_project(snapshot_of)
differences = on_project(comparing.differences)
file_changes = on_store(changes_between)
patch = on_store(patches.patch)
list_folder = on_store(snapshots.list_folder)
walk = on_store(snapshots.walk)
uncovered = on_store(snapshots.uncovered)


def private_paths(project: Connected) -> "PrivatePaths":
    from ..features.sharing.gate.paths import PrivatePaths  # `diff` does without the gate

    return PrivatePaths(access(project).root, access(project).config.recording.keep)


def changes_of_edits(recorded: Sequence[Edit]) -> tuple[Contents, list[FileChange]]:
    """The fragments from `history.recorded_edits`, as if they were whole files."""
    store, changes = fragment_changes(recorded)
    return Contents(store), changes
