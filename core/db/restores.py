"""Queries for previewing and carrying out a restore."""

from ..model.records import Change, Checkpoint
from .reader import Reader
from .tree import lineage


def same_safety_checkpoint(
    reader: Reader, head: str, snapshot: str, folder: str, conversation: str | None, at: int | None
) -> Checkpoint | None:
    """One at or just after the head that holds these files and this much of the conversation."""
    where = """kind = 'safety' AND (id = ?1 OR parent = ?1) AND snapshot = ?2 AND +folder = ?3
               AND +conversation IS ?4 AND position IS ?5"""
    return reader.first_where(Checkpoint, where, head, snapshot, folder, conversation, at)


def changes_since(reader: Reader, target: Checkpoint, head: Checkpoint) -> list[Change]:
    """Those on the way to `head` that are not on the way to `target`."""
    shared = lineage(reader, target)
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.project = ? AND c.branch = ? AND c.seq > ? AND c.seq <= ?"""
    return [
        change
        for branch, seq in lineage(reader, head).items()
        for change in reader.query(Change, sql, head.project, branch, shared.get(branch, -1), seq)
    ]
