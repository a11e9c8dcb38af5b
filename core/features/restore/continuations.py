"""Recreating a conversation for its agent, as it was at a checkpoint."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...agents.base import Environment, Fork
from ...agents.registry import adapter
from ...agents.saved import SavedTranscript
from ...db import transcripts
from ...db.checkpoints import latest_checkpoint
from ...db.conversations import messages_at
from ...db.notices import note_restored
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...db.transcripts import StoredFile
from ...engine.engine import Engine
from ...engine.transitions import create_session
from ...model.records import Checkpoint, Conversation, Folder, Session, new_id
from .flags import flags_for


@dataclass(frozen=True)
class Continuation:
    source: Conversation | None = None
    arguments: tuple[str, ...] = ()
    conversation: Conversation | None = None
    """The new conversation. Until saved, its `session` is that of the source conversation."""
    checkpoint: Checkpoint | None = None
    """Where it was cut."""

    def resume(self, reader: Reader, directory: Path) -> tuple[str, ...] | None:
        """The command that continues it. Ask once the files are in place, as flags name some."""
        if (source := self.source) is None:
            return None
        flags = flags_for(reader, source.session, source.agent, directory)
        return ("turntree", source.agent, *flags.words_beside(), *self.arguments)

    def save(self, tx: Transaction, folder: Folder, session: str | None) -> str | None:
        """Store the new conversation and return its id. With no `session`, creates one."""
        if self.conversation is None or self.checkpoint is None:
            return None
        origin, agent = tx.get(Session, self.conversation.session), self.conversation.agent
        session = session or create_session(tx, folder, agent, origin.title, origin.id).id
        tx.insert(replace(self.conversation, session=session))
        note_restored(tx, self.conversation.id, self.checkpoint)
        return self.conversation.id


async def fork_conversation(
    reader: Reader, checkpoint: Checkpoint, directory: Path, env: Environment
) -> Continuation:
    """Write a new conversation among the agent's files, from our own copy."""
    source = reader.find(Conversation, checkpoint.conversation)
    if source is None:
        return Continuation()
    if not messages_at(reader, checkpoint, last=1):
        return Continuation(source)
    # A conversation with no path came from another machine.
    its_folder = reader.get(Folder, reader.get(Session, source.session).folder)
    keeps_permissions = source.path is not None and its_folder.root == str(directory)

    def write() -> Fork:
        # A fork reads its source more than once, so what is copied meanwhile must be left out.
        def stored(name: str, end: int | None = None) -> StoredFile:
            size = transcripts.stored_size(reader, source.id, name)
            return StoredFile(reader, source.id, name, size if end is None else min(size, end))

        main = stored(transcripts.MAIN_FILE, checkpoint.position)
        others = {name: stored(name) for name in transcripts.side_files(reader, source.id)}
        saved = SavedTranscript(source.native_id, main, others, keeps_permissions)
        return adapter(source.agent).fork(saved, directory, env)

    fork = await asyncio.to_thread(write)
    conversation = Conversation(
        id=new_id(),
        session=source.session,
        agent=source.agent,
        native_id=fork.native_id,
        path=str(fork.path) if fork.path else None,
        tip=checkpoint.id,
    )
    return Continuation(source, fork.arguments, conversation, checkpoint)


def can_continue(reader: Reader, session: Session) -> bool:
    """Whether the agent still has the session's conversation, or can be given our copy."""
    stored = reader.find(Conversation, session.conversation)
    if stored is None:
        return False
    tip = reader.find(Checkpoint, stored.tip)
    return _agent_has(stored) or bool(tip and messages_at(reader, tip, last=1))


async def conversation_to_continue(engine: Engine, session: str, env: Environment) -> str | None:
    """The native id of a session's conversation, recreating its transcript if that is gone."""
    reader, owner = engine.reader, engine.reader.get(Session, session)
    if not can_continue(reader, owner):
        return None
    stored = reader.get(Conversation, str(owner.conversation))
    if _agent_has(stored) and stored.session == session:
        return stored.native_id
    tip = reader.find(Checkpoint, stored.tip)
    if stored.session != session:  # another session has since continued the conversation
        tip = latest_checkpoint(reader, owner.forked_from)
    folder = reader.get(Folder, owner.folder)
    made = await fork_conversation(reader, tip, Path(folder.root), env) if tip else Continuation()
    await engine.write(lambda tx: made.save(tx, folder, session))
    return made.conversation.native_id if made.conversation else None


def _agent_has(conversation: Conversation) -> bool:
    if conversation.path is None:  # no hook has reported a transcript
        return conversation.tip is None
    return Path(conversation.path).exists()
