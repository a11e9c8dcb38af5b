"""Preparing a session's conversation for an agent that the user is about to start."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from ...agents.base import Environment
from ...agents.registry import adapter
from ...db.checkpoints import latest_checkpoint
from ...db.conversations import make_current
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...model.opening import Opening
from ...model.records import Checkpoint, Conversation, Folder, Session, short
from ...processes import Process, ancestors, command_line, identify
from ...protocol.requests import Call, Routes
from ..restore.continuations import fork_conversation
from .refusals import already_open, going_on_as, why_not_open
from .requests import PrepareOpening


@dataclass
class Openings:
    engine: Engine
    starting: dict[str, Process] = field(default_factory=dict)
    """By session, the agents that have yet to call a hook. Some call none before a prompt."""

    def about_to_have(self, session: str) -> Process | None:
        """An agent that is starting, or that a restore has left between two conversations."""
        self._forget_started()
        listed = {each.process for each in self.engine.conversations.all()}
        for move in self.engine.links.moves():
            is_between = move.session == session and move.process not in listed
            if is_between and not adapter(move.agent).is_server(command_line(move.process.pid)):
                return move.process
        return self.starting.get(session)

    def _forget_started(self) -> None:
        hooked = {
            pid
            for each in self.engine.conversations.all()
            if each.process and self.starting
            for pid in ancestors(each.process.pid)
        }
        self.starting = {
            s: p for s, p in self.starting.items() if p.alive() and p.pid not in hooked
        }


routes = Routes[Openings]()


@PrepareOpening.handler(routes)
async def prepare_opening(openings: Openings, request: PrepareOpening, call: Call) -> Opening:
    engine = openings.engine
    session = going_on_as(engine.reader, engine.reader.get(Session, request.session))
    return await engine.sessions.in_order(session.id, partial(_open, openings, session.id, request))


async def _open(openings: Openings, id: str, request: PrepareOpening) -> Opening:
    engine, session = openings.engine, openings.engine.reader.get(Session, id)
    if refusal := why_not_open(engine.reader, session, in_use_too=request.pid is not None):
        raise refusal
    if request.pid and (coming := openings.about_to_have(id)) and coming.pid != request.pid:
        raise already_open(session, coming.pid)
    conversation, directory = await _conversation(engine, session, request.env)
    if request.pid:
        with suppress(psutil.Error):  # it is in another container
            openings.starting[id] = identify(psutil.Process(request.pid))
    notes = [f"Session {short(request.session)} went on as {short(id)}."] * (id != request.session)
    if conversation is None:
        notes.append(
            f"Session {short(id)} is before its first prompt, so the conversation is empty."
        )
    return Opening(
        session=id,
        agent=session.agent,
        directory=str(directory),
        conversation=conversation,
        notes=tuple(notes),
    )


async def _conversation(
    engine: Engine, session: Session, env: Environment
) -> tuple[str | None, Path]:
    """The agent's id for the session's conversation, and the folder in which it finds that."""
    reader = engine.reader
    folder, stored = (
        reader.get(Folder, session.folder),
        reader.find(Conversation, session.conversation),
    )
    root = Path(folder.root)
    if stored is None:
        return None, root
    if stored.session == session.id and stored.path and Path(stored.path).exists():
        directory = adapter(stored.agent).resume_folder(Path(stored.path), root)
        if directory and directory.is_dir() and directory.resolve().is_relative_to(root):
            return stored.native_id, directory
    tip = reader.find(Checkpoint, stored.tip)
    if stored.session != session.id:  # another session has since continued the conversation
        tip = latest_checkpoint(reader, session.id) or tip
    if tip is None:
        return None, root
    made = await fork_conversation(reader, tip, root, env)

    def save(tx: Transaction) -> None:
        if conversation := made.save(tx, folder, session.id):
            make_current(tx, session.id, conversation)

    await engine.write(save)
    return made.conversation.native_id if made.conversation else None, root
