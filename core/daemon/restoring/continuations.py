"""Giving a conversation back to its agent, as it stood at a checkpoint."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...agents.base import Environment, Fork, SavedTranscript
from ...agents.registry import adapter
from ...db import transcripts
from ...db.messages import messages_at
from ...db.reader import Reader
from ...db.tree import is_ancestor
from ...model.records import Checkpoint, Conversation, Folder, Session, new_id

if TYPE_CHECKING:
    from ..services import Daemon


@dataclass(frozen=True)
class Continuation:
    conversation: str | None = None
    resume: tuple[str, ...] | None = None


async def fork_conversation(
    daemon: "Daemon",
    checkpoint: Checkpoint,
    directory: Path,
    env: Environment,
    session: str | None = None,
) -> Continuation:
    """Write a new conversation from our own copy. It joins the checkpoint's session by default."""
    reader = daemon.reader
    source = reader.find(Conversation, checkpoint.conversation)
    if source is None:
        return Continuation()
    command = ("turntree", source.agent)
    if not messages_at(reader, checkpoint, last=1):
        return Continuation(resume=command)

    def write() -> Fork:
        saved = SavedTranscript(
            source.native_id,
            transcripts.read(reader, source.id, end=checkpoint.position),
            {
                name: transcripts.read(reader, source.id, name)
                for name in transcripts.side_files(reader, source.id)
            },
        )
        return adapter(source.agent).fork(saved, directory, env)

    fork = await asyncio.to_thread(write)
    conversation = Conversation(
        id=new_id(),
        session=session or await _session_in(daemon, directory, source),
        agent=source.agent,
        native_id=fork.native_id,
        path=str(fork.path) if fork.path else None,
        tip=checkpoint.id,
    )
    await daemon.writer.insert(conversation)
    return Continuation(conversation.id, (*command, *fork.arguments))


async def _session_in(daemon: "Daemon", directory: Path, source: Conversation) -> str:
    station, known = await daemon.stations.at(directory), daemon.reader.get(Session, source.session)
    here = session_for(daemon.reader, station.id, source.id)
    return (
        here or await daemon.interpreter.create(station, source.agent, known.title, known.id)
    ).id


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


def said_so_far(reader: Reader, session: Session, head: Checkpoint) -> Checkpoint | None:
    """A checkpoint whose conversation is the one that the session would continue now."""
    where = "id = (SELECT tip FROM conversations WHERE id = ?)"
    if (tip := reader.first_where(Checkpoint, where, session.conversation)) and tip.conversation:
        return replace(tip, out_of_step=tip.out_of_step or not is_ancestor(reader, tip, head))
    where = "session = ? AND kind = 'prompt' AND conversation IS NOT NULL ORDER BY seq"
    opening = None if session.conversation else reader.first_where(Checkpoint, where, session.id)
    return opening and replace(opening, position=0, anchor=None)


def can_continue(reader: Reader, session: Session) -> bool:
    """Whether the agent still has the session's conversation, or can be given our copy."""
    known = reader.find(Conversation, session.conversation)
    if known is None:
        return False
    tip = reader.find(Checkpoint, known.tip)
    return _agent_has(known) or bool(tip and messages_at(reader, tip, last=1))


async def conversation_to_continue(daemon: "Daemon", session: str, env: Environment) -> str | None:
    """The agent's own id for a session's conversation, which is written anew if it has gone."""
    reader = daemon.reader
    owner = reader.get(Session, session)
    if not can_continue(reader, owner):
        return None
    known = reader.get(Conversation, str(owner.conversation))
    if _agent_has(known) and known.session == session:
        return known.native_id
    tip = reader.find(Checkpoint, known.tip)
    if known.session != session:  # it has gone on in another session since
        tip = reader.first_where(Checkpoint, "session = ? ORDER BY seq DESC", owner.forked_from)
    root = Path(reader.get(Folder, owner.folder).root)
    made = await fork_conversation(daemon, tip, root, env, session) if tip else Continuation()
    return reader.get(Conversation, made.conversation).native_id if made.conversation else None


def _agent_has(conversation: Conversation) -> bool:
    if conversation.path is None:  # no hook has told us of one
        return conversation.tip is None
    return Path(conversation.path).exists()
