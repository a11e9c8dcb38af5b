"""Queries for placing checkpoints in a transcript, and for following an agent's own rewind."""

from ..model.records import Change, Checkpoint, Conversation, Message
from .reader import Reader
from .transaction import Transaction

_COPIES = "conversation IN (SELECT id FROM conversations WHERE native_id = ? AND agent = ?)"


def unplaced_checkpoints(reader: Reader, conversation: str) -> list[Checkpoint]:
    return reader.where(
        Checkpoint, "conversation = ? AND anchor IS NOT NULL ORDER BY seq", conversation
    )


def start_of_last_messages(reader: Reader, conversation: str, before: int, count: int) -> int:
    sql = """SELECT min(start) FROM (
                 SELECT start FROM messages WHERE conversation = ? AND subagent IS NULL
                 AND start < ? ORDER BY start DESC LIMIT ?)"""
    return reader.value(sql, conversation, before, count) or 0


def checkpoint_in_any_copy(reader: Reader, of: Conversation, before: int) -> Checkpoint | None:
    where = f"{_COPIES} AND seq < ? ORDER BY seq DESC"
    return reader.first_where(Checkpoint, where, of.native_id, of.agent, before)


def message_in_any_copy(reader: Reader, of: Conversation, message: str) -> Message | None:
    where = f'id = ? AND "end" > 0 AND {_COPIES} ORDER BY seq DESC'
    return reader.first_where(Message, where, message, of.native_id, of.agent)


def checkpoint_at(
    reader: Reader, conversation: str, position: int, before: int
) -> Checkpoint | None:
    # Records that hold no message can lie between a turn's end and the next prompt.
    where = """conversation = ?1 AND seq < ?3 AND position <= (
                   SELECT coalesce(min(start), ?2) FROM messages
                   WHERE conversation = ?1 AND subagent IS NULL AND start >= ?2)
               ORDER BY kind = 'prompt', position DESC, seq DESC"""
    return reader.first_where(Checkpoint, where, conversation, position, before)


def changes_between(reader: Reader, earlier: Checkpoint, later: Checkpoint) -> list[Change]:
    """In the later one's folder, on any branch, oldest first."""
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.seq > ? AND c.seq <= ? AND +c.folder = ? ORDER BY c.seq"""
    return reader.query(Change, sql, earlier.seq, later.seq, later.folder)


def move_to_branch(tx: Transaction, first: Checkpoint, branch: str) -> None:
    """The checkpoint, and those after it on its branch."""
    sql = "UPDATE checkpoints SET branch = ? WHERE project = ? AND branch = ? AND seq >= ?"
    tx.execute(sql, branch, first.project, first.branch, first.seq)
