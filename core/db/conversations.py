"""Conversations, and the sessions that they belong to."""

from ..model.records import Checkpoint, Conversation, Session
from .reader import Reader


def latest_copy(reader: Reader, agent: str, native_id: str, path: str = "") -> Conversation | None:
    """Our latest copy of one of the agent's conversations, but first one that is of `path`."""
    where = "native_id = ? AND agent = ? ORDER BY path IS ? DESC, rowid DESC"
    return reader.first_where(Conversation, where, native_id, agent, path)


def conversations_with_processes(reader: Reader) -> list[Conversation]:
    return reader.where(Conversation, "pid IS NOT NULL")


def conversations_of_project(reader: Reader, project: str) -> list[Conversation]:
    where = "session IN (SELECT id FROM sessions WHERE project = ?)"
    return reader.where(Conversation, where, project)


def session_for(reader: Reader, folder: str, conversation: str | None) -> Session | None:
    """The session that takes a conversation when it is restored in a folder, if there is one yet.

    A session stays in its folder, so a fork's cannot take a conversation in the original.
    """
    source = reader.find(Conversation, conversation)
    if source is None:
        return None
    known = reader.get(Session, source.session)
    if known.folder == folder:
        return known
    where = "folder = ? AND agent = ? AND forked_from = ? ORDER BY updated_at DESC"
    return reader.first_where(Session, where, folder, source.agent, known.id)


def session_that_said(reader: Reader, message: str, other_than: str) -> str | None:
    sql = """SELECT session FROM messages m JOIN conversations c ON c.id = m.conversation
             WHERE m.id = ? AND session != ? ORDER BY m.seq DESC"""
    found: str | None = reader.value(sql, message, other_than)
    return found


def was_compacted_since_last_turn(reader: Reader, conversation: str) -> bool:
    """As by `/compact` in a process that has gone, whose hook no checkpoint followed."""
    sql = """SELECT 1 FROM conversations c JOIN checkpoints tip ON tip.id = c.tip
             JOIN messages m ON m.conversation = c.id AND m.subagent IS NULL
             WHERE c.id = ? AND tip.conversation = c.id AND tip.kind = 'turn'
             AND m.start >= tip.position AND m.role = 'compaction' LIMIT 1"""
    return bool(reader.value(sql, conversation))


def opening_checkpoint(reader: Reader, session: str) -> Checkpoint | None:
    where = "session = ? AND kind = 'prompt' AND conversation IS NOT NULL ORDER BY seq"
    return reader.first_where(Checkpoint, where, session)


def latest_checkpoint(reader: Reader, session: str | None) -> Checkpoint | None:
    return reader.first_where(Checkpoint, "session = ? ORDER BY seq DESC", session)


def checkpoints_in_own_conversations(
    reader: Reader, session: Session, seq: int
) -> list[Checkpoint]:
    """Up to `seq`, latest first. The sessions that it was forked from count as its own."""
    where = """conversation IN (
                   SELECT id FROM conversations WHERE agent = ?1 AND session IN (
                       WITH RECURSIVE line(id) AS (
                           SELECT ?2 UNION SELECT forked_from FROM sessions JOIN line USING (id))
                       SELECT id FROM line))
               AND seq <= ?3 ORDER BY seq DESC"""
    return reader.where(Checkpoint, where, session.agent, session.id, seq)


def later_steps_at_same_position(reader: Reader, step: Checkpoint, except_label: str) -> int:
    sql = """SELECT count(*) FROM checkpoints WHERE conversation = ? AND position = ? AND seq > ?
             AND kind = 'step' AND instr(label, ?) != 1"""
    return int(reader.value(sql, step.conversation, step.position, step.seq, except_label))
