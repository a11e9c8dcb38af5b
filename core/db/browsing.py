"""Queries for moving through the timeline in the app."""

from ..model.records import Change, Checkpoint, Kind, Status
from .reader import Reader


def children(reader: Reader, parent: Checkpoint) -> list[Checkpoint]:
    return reader.where(Checkpoint, "parent = ? ORDER BY seq", parent.id)


def branch_tips(reader: Reader, project: str) -> list[Checkpoint]:
    where = "id IN (SELECT tip FROM branches WHERE project = ?) ORDER BY seq DESC"
    return reader.where(Checkpoint, where, project)


def latest_in_session(reader: Reader, session: str) -> Checkpoint | None:
    """Safety checkpoints do not count."""
    where = "session = ? AND kind != ? ORDER BY seq DESC"
    return reader.first_where(Checkpoint, where, session, Kind.SAFETY)


def written_files(reader: Reader, checkpoint: Checkpoint) -> list[Change]:
    where = "checkpoint = ? AND status NOT IN (?, ?) ORDER BY path"
    return reader.where(Change, where, checkpoint.id, Status.REMOVED, Status.SKIPPED)


def previous_in_conversation(reader: Reader, this: Checkpoint) -> Checkpoint | None:
    parent = "id = ? AND session = ? AND conversation NOT NULL"
    earlier = "conversation = ? AND seq < ? ORDER BY seq DESC"
    found = reader.first_where(Checkpoint, parent, this.parent, this.session)
    return found or reader.first_where(Checkpoint, earlier, this.conversation, this.seq)
