"""How many files and lines a checkpoint changed."""

import logging
import threading
from collections.abc import Container
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypedDict

from ..db.transaction import Transaction
from ..model.authors import GIT
from ..model.errors import StoreError
from ..model.records import Change, Checkpoint, Status
from ..objects.diff import line_counts, quick_line_counts, status_of
from ..objects.notes import Notes
from ..objects.snapshots import Difference, compare
from ..objects.store import ObjectStore
from ..workspace.ignored_files import corrected, note_existing


class Counts(TypedDict):
    files_changed: int
    files_deleted: int
    lines_added: int
    lines_removed: int


class OnDisk(NamedTuple):
    """For a snapshot that has just been taken: its folder, and when the one before was taken."""

    root: Path
    since: str


def uncounted(store: Path) -> Notes:
    """The checkpoints whose lines `LineCounter` has yet to count."""
    return Notes(store, "uncounted")


def count_changes(
    store: ObjectStore,
    before: str | None,
    after: str,
    checkpoint: str | None = None,
    stop: threading.Event | None = None,
    on_disk: OnDisk | None = None,
) -> tuple[list[Difference], Counts]:
    """What differs between two snapshots. In the writer, name the `checkpoint` that it is for.

    Lines that would be slow to count are then left to `LineCounter`.
    The first checkpoint is where history starts, so nothing counts as changed in it.
    """
    differences: list[Difference] = []
    lines: list[tuple[int, int]] | None = []
    try:
        differences = compare(store, before, after) if before else []
        if before and on_disk:
            note_existing(store, on_disk.root, before, on_disk.since, after, differences)
        differences = corrected(store, before, after, differences)
        edits = _without_moves(differences)
        if checkpoint is None:
            wanted = takewhile(lambda _: not (stop and stop.is_set()), edits)
            lines = [line_counts(store, each) for each in wanted]
        elif (lines := quick_line_counts(store, edits)) is None:
            uncounted(store.path).write(checkpoint)
    except StoreError as error:
        logging.warning("A checkpoint's changes cannot be counted: %s", error)
    return differences, _counts(differences, lines)


def quick_counts(store: ObjectStore, before: str, after: str) -> Counts | None:
    """None if counting would be slow, or if cleanup has dropped either snapshot."""
    try:
        differences = corrected(store, before, after, compare(store, before, after))
        lines = quick_line_counts(store, _without_moves(differences))
    except StoreError as error:
        logging.info("Changes cannot be counted: %s", error)
        return None
    return None if lines is None else _counts(differences, lines)


def _counts(differences: list[Difference], lines: list[tuple[int, int]] | None) -> Counts:
    return Counts(
        files_changed=len(differences),
        files_deleted=count_deleted(differences),
        lines_added=sum(added for added, _ in lines or ()),
        lines_removed=sum(removed for _, removed in lines or ()),
    )


def recount(tx: Transaction, store: ObjectStore, id: str, before: str | None, after: str) -> None:
    """Count a checkpoint again, once its files or its parent have changed."""
    differences, counts = count_changes(store, before, after, id)
    by_git = {each.path for each in tx.all(Change, checkpoint=id, author=GIT)}
    counts["files_deleted"] = count_deleted(differences, by_git)
    tx.update(Checkpoint, id, **counts)


def count_deleted(differences: list[Difference], by_git: Container[str] = ()) -> int:
    """How many files were lost. Neither a move nor a checkout loses one."""
    return sum(
        status_of(each) is Status.REMOVED and bool(each.old and each.old.blob)
        for each in _without_moves(differences)
        if each.path not in by_git
    )


def _without_moves(differences: list[Difference]) -> list[Difference]:
    """Drop pure renames, which count as neither deleted files nor changed lines."""
    old = {
        each.old.blob: each for each in differences if each.old and not (each.new or each.skipped)
    }
    new = {
        each.new.blob: each for each in differences if each.new and not (each.old or each.existed)
    }
    moved = {side[blob].path for blob in old.keys() & new.keys() if blob for side in (old, new)}
    return [each for each in differences if each.path not in moved]
