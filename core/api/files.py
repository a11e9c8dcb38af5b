"""The files in snapshots, and their diffs. It imports pygit2, which is slow, so import it late."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..features.history.fragments import fragment_changes
from ..features.record.client import snapshot_of
from ..model.files import Edit, Entry, FileChange
from ..model.reports import Skipped
from ..objects import diff, snapshots
from ..objects import patch as patches
from ..objects.diff import HUGE, edits, hunks_between, split_lines, summarise
from ..objects.snapshots import join
from ..objects.store import ObjectStore
from .access import Connected, access, on_project

if TYPE_CHECKING:
    from ..features.sharing.gate.paths import PrivatePaths

__all__ = ["HUGE", "edits", "hunks_between", "join", "split_lines", "summarise"]

snapshot = on_project(snapshot_of)


class Contents:
    """Reads what entries hold. `objects.diff` describes each function."""

    def __init__(self, store: ObjectStore) -> None:
        self.content = partial(diff.content, store)
        self.size = partial(diff.size, store)
        self.texts = partial(diff.texts, store)
        self.line_counts = partial(diff.line_counts, store)


def contents(project: Connected) -> Contents:
    return Contents(access(project).store)


def private_paths(project: Connected) -> "PrivatePaths":
    from ..features.sharing.gate.paths import PrivatePaths  # `diff` does without the gate

    return PrivatePaths(access(project).root, access(project).config.recording.keep)


def file_changes(project: Connected, old: str | None, new: str | None) -> list[FileChange]:
    return diff.file_changes(access(project).store, old, new)


def changes_of_edits(recorded: Sequence[Edit]) -> tuple[Contents, list[FileChange]]:
    """The fragments from `history.recorded_edits`, as if they were whole files."""
    store, changes = fragment_changes(recorded)
    return Contents(store), changes


def patch(project: Connected, changes: list[FileChange]) -> Iterator[bytes]:
    return patches.patch(access(project).store, changes)


def list_folder(project: Connected, snapshot: str, path: str) -> dict[str, Entry]:
    return snapshots.list_folder(access(project).store, snapshot, path)


def walk(project: Connected, snapshot: str) -> Iterator[tuple[str, Entry]]:
    return snapshots.walk(access(project).store, snapshot)


def uncovered(project: Connected, snapshot: str) -> list[Skipped]:
    return snapshots.uncovered(access(project).store, snapshot)
