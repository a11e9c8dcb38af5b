"""Taking checkpoints out of the tree, so that all that refers to them still makes sense."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from ...db.reader import Reader
from ...db.writer import Transaction
from ...features.cleanup.retention import STEPS, THINNED
from ...model.records import OUTSIDE, Change, Checkpoint
from ...objects.diff import status_of
from ...objects.store import ObjectStore
from ...text import plural
from ..checkpoints import tally

AMONG = "IN (SELECT value FROM json_each(?1))"

_FORGET_OPERATIONS = f"""
WITH RECURSIVE chain (id, reverses) AS (
    SELECT id, reverses FROM operations WHERE safety {AMONG}
    UNION SELECT o.id, o.reverses FROM operations o JOIN chain c
    ON o.reverses = c.id OR o.id = c.reverses
)
DELETE FROM operations WHERE id IN (SELECT id FROM chain)
"""
_FORGET_ADOPTIONS = """DELETE FROM adoptions WHERE NOT EXISTS (
    SELECT 1 FROM checkpoints c
    WHERE c.seq <= adoptions.seq AND c.folder = adoptions.folder AND c.snapshot IS NOT NULL)"""
_ON_BRANCH = "FROM checkpoints c WHERE c.project = branches.project AND c.branch = branches.name"


class Way(Enum):
    FOLD = auto()
    """The next checkpoint takes over the changes, as its own."""
    STRIP = auto()
    """The files go. The row stays, with its place in the conversation."""
    CUT = auto()
    """The row goes. The next checkpoint keeps its own changes apart, by its `base`."""
    ERASE = auto()
    """As `CUT`, but the next checkpoint remembers as little as it can."""


@dataclass(frozen=True)
class Heir:
    """A checkpoint whose parent goes, and what becomes of it."""

    id: str
    fields: dict[str, Any]
    changes: list[Change]
    lost: list[str]


class Removal:
    def __init__(self, reader: Reader, store: ObjectStore, way: Way) -> None:
        self._reader = reader
        self._way = way
        self._tally = cache(partial(tally, store))

    async def rehearse(self, doomed: list[Checkpoint]) -> None:
        """Compare the snapshots beforehand, so that the transaction is short."""
        if self._way is not Way.STRIP:
            await asyncio.to_thread(self._heirs, doomed)

    async def apply(self, write: Transaction, doomed: list[Checkpoint]) -> None:
        """`doomed` is oldest first, and was read during this transaction."""
        ids = json.dumps([checkpoint.id for checkpoint in doomed])
        await write.execute(_FORGET_OPERATIONS, ids)
        if self._way is Way.STRIP:
            sql = f"UPDATE checkpoints SET snapshot = NULL, base = NULL WHERE id {AMONG}"
            await write.execute(sql, ids)
        else:
            await self._delete(write, doomed, ids)
        await write.execute(_FORGET_ADOPTIONS)

    async def _delete(self, write: Transaction, doomed: list[Checkpoint], ids: str) -> None:
        for heir in await asyncio.to_thread(self._heirs, doomed):
            await write.update(Checkpoint, heir.id, **heir.fields)
            await write.execute("DELETE FROM changes WHERE checkpoint = ?", heir.id)
            await write.insert(*heir.changes)
            sql = f"UPDATE gaps SET checkpoint = ?2 WHERE checkpoint {AMONG}"
            await write.execute(sql, heir.lost, heir.id)
        await write.execute(f"DELETE FROM gaps WHERE checkpoint {AMONG}", ids)
        await write.execute(f"UPDATE operations SET head = safety WHERE head {AMONG}", ids)
        above = _surviving_ancestors(doomed)
        for table, column in (("folders", "head"), ("conversations", "tip")):
            sql = f"SELECT {column} FROM {table} WHERE {column} {AMONG}"
            for (gone,) in self._reader.rows(sql, ids):
                sql = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                await write.execute(sql, above[gone], gone)
        await write.execute(f"DELETE FROM checkpoints WHERE id {AMONG}", ids)
        await write.execute(
            f"DELETE FROM branches WHERE tip {AMONG} AND NOT EXISTS (SELECT 1 {_ON_BRANCH})", ids
        )
        await write.execute(
            f"""UPDATE branches SET
                    parent = (SELECT c.parent {_ON_BRANCH} ORDER BY c.seq LIMIT 1),
                    tip = (SELECT c.id {_ON_BRANCH} ORDER BY c.seq DESC LIMIT 1)
                WHERE tip {AMONG} OR parent {AMONG}""",
            ids,
        )
        # The highest `seq` may now be given out again, to a checkpoint that covers these files.
        latest = "(SELECT coalesce(max(seq), 0) FROM checkpoints)"
        await write.execute(f"UPDATE adoptions SET seq = {latest} WHERE seq > {latest}")

    def _heirs(self, doomed: list[Checkpoint]) -> list[Heir]:
        by_id = {checkpoint.id: checkpoint for checkpoint in doomed}
        children = self._reader.where(Checkpoint, f"parent {AMONG}", list(by_id))

        def line_above(child: Checkpoint) -> Iterator[Checkpoint]:
            while child.parent in by_id:
                yield (child := by_id[child.parent])

        return [self._heir(c, list(line_above(c))) for c in children if c.id not in by_id]

    def _heir(self, child: Checkpoint, lost: list[Checkpoint]) -> Heir:
        """`lost` runs from the child's parent upwards."""
        parent = self._reader.find(Checkpoint, lost[-1].parent)
        before = parent.snapshot if parent else None
        own = self._changes(child)
        fields: dict[str, Any] = {"parent": lost[-1].parent, "base": child.base}
        if self._way is Way.FOLD:
            fields |= _folded(child, lost)
        elif self._way is Way.CUT and child.session == lost[0].session:
            fields["gap"] = child.gap or THINNED
        elif self._way is Way.ERASE and all(c.author == OUTSIDE for c in own.values()):
            fields["base"], own = child.snapshot and before, {}
        known = own if self._way is Way.ERASE else self._inherited(lost, own)
        if child.snapshot:
            differences, counts = self._tally(before or fields["base"], child.snapshot)
            fields |= counts
            # A base keeps the child's own changes apart, even those that now cancel others out.
            kept = dict(known if before is None else {} if self._way is Way.FOLD else own)
            for difference in differences:
                path, status = difference.path, status_of(difference)
                outside = Change(checkpoint="", path=path, status=status, author=OUTSIDE)
                kept[path] = replace(known.get(path, outside), status=status)
            known = kept
        changes = [replace(change, checkpoint=child.id) for change in known.values()]
        return Heir(child.id, fields, changes, [checkpoint.id for checkpoint in lost])

    def _inherited(self, lost: list[Checkpoint], own: dict[str, Change]) -> dict[str, Change]:
        """Each path's latest author. One that follows another's work is uncertain."""
        known = dict(own) if self._way is Way.FOLD else {}
        for checkpoint in lost:
            for path, change in self._changes(checkpoint).items():
                later = known.setdefault(path, change)
                if change.uncertain or change.author != later.author:
                    known[path] = replace(later, uncertain=True)
        return known if self._way is Way.FOLD else known | own

    def _changes(self, checkpoint: Checkpoint) -> dict[str, Change]:
        return {c.path: c for c in self._reader.all(Change, checkpoint=checkpoint.id)}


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
    }


def _folded_prefix(folded: int) -> str:
    return f"{plural(folded, 'thinned step')}, then " if folded else ""


def _surviving_ancestors(doomed: list[Checkpoint]) -> dict[str | None, str | None]:
    above: dict[str | None, str | None] = {}
    for checkpoint in doomed:
        above[checkpoint.id] = above.get(checkpoint.parent, checkpoint.parent)
    return above
