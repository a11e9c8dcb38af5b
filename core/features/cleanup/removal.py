"""Removing checkpoints from the tree, and updating everything that refers to them."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...db import cleanup as queries
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.checkpoints import move_head
from ...engine.counts import count_changes, count_deleted
from ...guard.losses import summarise
from ...model.authors import GIT, OUTSIDE
from ...model.git import bounded
from ...model.guarded import Loss
from ...model.records import Change, Checkpoint, Conversation, Folder
from ...objects.diff import status_of
from ...objects.store import ObjectStore
from ...text import plural
from .retention import STEPS, THINNED


class Mode(Enum):
    FOLD = auto()
    """Delete the checkpoint, and merge its changes into the next one."""
    STRIP = auto()
    """Delete only the files. The row stays, with its position in the conversation."""
    CUT = auto()
    """Delete the row. The next checkpoint's `base` keeps its own changes separate."""
    ERASE = auto()
    """Like `CUT`, but the next checkpoint inherits no authors, and drops its `base` if it can."""


class Reparented(NamedTuple):
    """The new fields and changes of a checkpoint whose parent is removed."""

    id: str
    fields: dict[str, Any]
    changes: list[Change]
    lost: list[str]


class Removal:
    def __init__(self, store: ObjectStore, mode: Mode) -> None:
        self._mode = mode
        self._count = cache(partial(count_changes, store))

    def prepare(self, reader: Reader, removed: list[Checkpoint]) -> None:
        """Compare the snapshots beforehand, so that the transaction is short."""
        if self._mode is not Mode.STRIP:
            self._reparent_all(reader, removed)

    def apply(self, tx: Transaction, removed: list[Checkpoint]) -> None:
        """Remove the checkpoints, which must have been read in this transaction."""
        above: dict[str | None, str | None] = {}
        ids = [each.id for each in removed]
        if self._mode is not Mode.STRIP:
            for child in self._reparent_all(tx, removed):
                tx.update(Checkpoint, child.id, **child.fields)
                tx.delete(Change, checkpoint=child.id)
                tx.insert(*child.changes)
                queries.move_gaps(tx, child.lost, child.id)
            for each in sorted(removed, key=lambda each: each.seq):
                above[each.id] = above.get(each.parent, each.parent)
            for folder in tx.all(Folder):
                if folder.head in above:
                    move_head(tx, folder.id, above[folder.head])
            for conversation in queries.conversations_at(tx, ids):
                tx.update(Conversation, conversation.id, tip=above[conversation.tip])
        queries.remove_checkpoints(tx, ids, only_files=self._mode is Mode.STRIP)

    def _reparent_all(self, reader: Reader, removed: list[Checkpoint]) -> list[Reparented]:
        by_id = {checkpoint.id: checkpoint for checkpoint in removed}
        children = queries.children_of(reader, list(by_id))

        def line_above(child: Checkpoint) -> Iterator[Checkpoint]:
            while child.parent in by_id:
                yield (child := by_id[child.parent])

        return [
            self._reparent(reader, c, list(line_above(c))) for c in children if c.id not in by_id
        ]

    def _reparent(self, reader: Reader, child: Checkpoint, lost: list[Checkpoint]) -> Reparented:
        """`lost` lists the removed ancestors, starting with the child's parent."""
        parent = reader.find(Checkpoint, lost[-1].parent)
        before = parent.snapshot if parent else None
        own = _changes(reader, child)
        fields: dict[str, Any] = {"parent": lost[-1].parent, "base": child.base}
        if self._mode is Mode.FOLD:
            fields |= _folded(child, lost)
        elif self._mode is Mode.CUT and child.session == lost[0].session:
            fields["gap"] = child.gap or THINNED
        elif self._mode is Mode.ERASE and all(c.author == OUTSIDE for c in own.values()):
            fields["base"], own = child.snapshot and before, {}
        by_path = own if self._mode is Mode.ERASE else self._inherited(reader, lost, own)
        if child.snapshot:
            differences, counts = self._count(before or fields["base"], child.snapshot)
            by_git = {path for path, change in by_path.items() if change.author == GIT}
            fields |= {**counts, "files_deleted": count_deleted(differences, by_git)}
            # A base keeps the child's own changes apart, even those that now cancel others out.
            kept = dict(by_path if before is None else {} if self._mode is Mode.FOLD else own)
            for difference in differences:
                path, status = difference.path, status_of(difference)
                outside = Change(checkpoint="", path=path, status=status, author=OUTSIDE)
                kept[path] = replace(by_path.get(path, outside), status=status)
            by_path = kept
        changes = [replace(change, checkpoint=child.id) for change in by_path.values()]
        return Reparented(child.id, fields, changes, [checkpoint.id for checkpoint in lost])

    def _inherited(
        self, reader: Reader, lost: list[Checkpoint], own: dict[str, Change]
    ) -> dict[str, Change]:
        """Each path's latest change, marked uncertain if another author changed it earlier."""
        by_path = dict(own) if self._mode is Mode.FOLD else {}
        for checkpoint in lost:
            for path, change in _changes(reader, checkpoint).items():
                later = by_path.setdefault(path, change)
                if change.uncertain or change.author != later.author:
                    by_path[path] = replace(later, uncertain=True)
        return by_path if self._mode is Mode.FOLD else by_path | own


def _changes(reader: Reader, checkpoint: Checkpoint) -> dict[str, Change]:
    return {change.path: change for change in reader.all(Change, checkpoint=checkpoint.id)}


def _folded(child: Checkpoint, lost: list[Checkpoint]) -> dict[str, Any]:
    line = [*reversed(lost), child]
    folded = len(lost) + sum(each.folded for each in line)
    label = child.label
    if child.kind in STEPS:
        label = _folded_prefix(folded) + label.removeprefix(_folded_prefix(child.folded))
    return {
        "base": lost[-1].base,
        "folded": folded,
        "label": label,
        "compacted": any(each.compacted for each in line),
        "gap": " ".join(dict.fromkeys(each.gap for each in line if each.gap)) or None,
        "losses": _earliest_losses(line),
        "git_events": bounded([event for each in line for event in each.git_events]),
        "git_changes": " ".join(each.git_changes for each in line if each.git_changes) or None,
    }


def _earliest_losses(line: list[Checkpoint]) -> tuple[Loss, ...]:
    """Of a path that was destroyed again and again, the first version is the one to bring back."""
    every = (loss for each in reversed(line) for loss in each.losses)
    earliest = {(loss.path, loss.harm, loss.lost): loss for loss in every}
    return summarise((), earliest.values())


def _folded_prefix(folded: int) -> str:
    return f"{plural(folded, 'thinned step')}, then " if folded else ""
