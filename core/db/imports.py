"""Queries for sessions that were recorded elsewhere: by the agent itself, or on another machine."""

from ..model.records import Checkpoint, Conversation, Import, Message, Run, Session
from .reader import Reader
from .transaction import Transaction


def has_prompt(reader: Reader, conversation: str, prompt: Message) -> bool:
    sql = (
        "SELECT 1 FROM messages WHERE conversation = ? AND role = 'prompt' AND text = ? AND at IS ?"
    )
    return bool(reader.value(sql, conversation, prompt.text, prompt.at))


def is_recorded(reader: Reader, conversation: Conversation) -> bool:
    """It came through hooks or a bundle, or was imported and has since been resumed."""
    with_files = "conversation = ? AND snapshot IS NOT NULL"
    return bool(
        conversation.pid
        or not reader.first(Import, conversation=conversation.id)
        or reader.first_where(Checkpoint, with_files, conversation.id)
    )


def main_message_ids(reader: Reader, conversation: str) -> set[str]:
    sql = "SELECT id FROM messages WHERE conversation = ? AND subagent IS NULL"
    return {identifier for (identifier,) in reader.rows(sql, conversation)}


def merge_session(tx: Transaction, session: Session, runs: list[Run]) -> None:
    """What is here already changes only if the other machine knows of something later."""
    newer = """(id) DO UPDATE SET updated_at = excluded.updated_at,
        conversation = excluded.conversation WHERE excluded.updated_at > updated_at"""
    finished = """(id) DO UPDATE SET state = excluded.state, ended_at = excluded.ended_at,
        error = excluded.error WHERE runs.ended_at IS NULL AND excluded.ended_at IS NOT NULL"""
    tx.insert_or(newer, [session])
    tx.insert_or(finished, runs)
