"""Sessions' launch flags, and what decides which conversation is a folder's latest."""

from msgspec.structs import replace

from ..model.opening import LaunchFlags, StoredLaunch
from ..model.records import Checkpoint, Conversation, Folder, Operation, Session
from .reader import Reader
from .transaction import Transaction


def save_launch(tx: Transaction, conversation: Conversation, flags: LaunchFlags) -> None:
    session, agent = tx.get(Session, conversation.session), conversation.agent
    root = tx.get(Folder, session.folder).root
    launch = StoredLaunch(
        session=session.id, agent=agent, folder=session.folder, root=root, flags=flags
    )
    tx.upsert(launch, update=launch.__struct_fields__[1:])


def inherit_launch(tx: Transaction, session: Session) -> None:
    """Copy the flags to a session that this machine makes from another. A pulled one has none."""
    if launch := tx.first(StoredLaunch, session=session.forked_from, agent=session.agent):
        tx.insert(replace(launch, session=session.id))


def last_conversation_restore(reader: Reader, folder: str, agent: str) -> Operation | None:
    """Its `conversation` is None if it went back to before the first prompt."""
    where = """folder = ?1 AND done AND (moves_conversation OR conversation NOT NULL)
        AND (SELECT agent FROM conversations WHERE id = coalesce(operations.conversation,
             (SELECT conversation FROM checkpoints WHERE id = operations.head))) = ?2
        ORDER BY rowid DESC"""
    return reader.first_where(Operation, where, folder, agent)


def last_prompt_since(reader: Reader, folder: str, agent: str, since: str) -> Checkpoint | None:
    where = """session IN (SELECT id FROM sessions WHERE folder = ?1 AND agent = ?2)
               AND +kind = 'prompt' AND created_at > ?3 ORDER BY seq DESC"""
    return reader.first_where(Checkpoint, where, folder, agent, since)
