"""The conversations that agents have open, and the sessions that they belong to."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...agents.base import HookEvent, Moment
from ...model.records import Conversation, Folder, Session, new_id
from ...model.states import SessionState
from ...processes import Process
from ...workspace.known_roots import root_for
from ...workspace.names import real_path
from .progress import TurnProgress

if TYPE_CHECKING:
    from ..services import Daemon

FINISHED = (SessionState.FAILED, SessionState.ENDED)


@dataclass
class Attendee:
    """What is known of an open conversation at the time of its latest hook."""

    agent: str
    native_id: str
    conversation: str
    session: str
    folder: str
    transcript: Path | None = None
    process: Process | None = None
    turn: str | None = None
    working: bool = False
    """Between a prompt and the end of its turn."""
    background: bool = False
    busy_since: float = 0
    """When, on `uptime`, it last took a prompt with nothing running."""
    prompted_at: str = ""
    compacted: bool = False
    driven: bool = False
    """turntree started the agent, so its hooks neither begin nor end runs."""
    fences: list[int] = field(default_factory=list)
    """The transcript's size at each prompt whose run is still to be written down. Copying stops
    at the first, so that what follows is not put down to an earlier run."""
    progress: TurnProgress = field(default_factory=TurnProgress)

    async def lift_fence(self) -> None:
        del self.fences[0]

    @classmethod
    def of(cls, conversation: Conversation, session: Session) -> "Attendee":
        pid, started = conversation.pid, conversation.pid_started
        return cls(
            conversation.agent,
            conversation.native_id,
            conversation.id,
            session.id,
            session.folder,
            transcript=Path(conversation.path) if conversation.path else None,
            process=Process(pid, started) if pid and started is not None else None,
            working=session.state is SessionState.RUNNING
            and session.conversation == conversation.id,
            background=conversation.background,
        )

    @property
    def alive(self) -> bool:
        """Not the opposite of `gone`: with its process unknown, it is neither."""
        return self.process is not None and self.process.alive()

    @property
    def gone(self) -> bool:
        return self.process is not None and not self.process.alive()


async def admit(daemon: "Daemon", agent: str, event: HookEvent) -> Attendee:
    """Find the session of a conversation that we have met before, or start one."""
    reader = daemon.reader
    where = "native_id = ? AND agent = ? ORDER BY rowid DESC"
    known = reader.first_where(Conversation, where, event.native_id, agent)
    cwd = real_path(event.cwd)
    origin = None
    if known:
        origin = reader.get(Session, known.session)
        root = Path(reader.get(Folder, origin.folder).root)
        if event.moment is not Moment.OPENED or cwd.is_relative_to(root):
            return Attendee.of(known, origin)
    station = await daemon.stations.at(root_for(reader, cwd))
    if known and origin and origin.folder == station.id:  # the project has moved
        return Attendee.of(known, origin)
    session = await daemon.interpreter.create(
        station, agent, forked_from=origin.id if origin else None
    )
    conversation = Conversation(
        id=new_id(), session=session.id, agent=agent, native_id=event.native_id
    )
    async with daemon.writer.transaction() as write:
        await write.insert(conversation)
        await write.update(Session, session.id, conversation=conversation.id)
    return Attendee.of(conversation, session)


async def admit_driven(daemon: "Daemon", session_id: str, event: HookEvent) -> Attendee:
    """The conversation of an agent that turntree has started for a session."""
    reader, session = daemon.reader, daemon.reader.get(Session, session_id)
    where = "native_id = ? AND agent = ? ORDER BY rowid DESC"
    conversation = reader.first_where(Conversation, where, event.native_id, session.agent)
    async with daemon.writer.transaction() as write:
        if conversation is None:
            conversation = Conversation(
                id=new_id(), session=session.id, agent=session.agent, native_id=event.native_id
            )
            await write.insert(conversation)
        await write.update(Conversation, conversation.id, session=session.id)
        await write.update(Session, session.id, conversation=conversation.id)
    attendee = Attendee.of(conversation, session)
    return replace(attendee, process=None, working=False, background=False, driven=True)


async def continue_session(daemon: "Daemon", session_id: str, conversation: str | None) -> Session:
    """A failed or ended session goes on as a new one, which takes over the conversation."""
    session = daemon.reader.get(Session, session_id)
    if session.state not in FINISHED:
        return session
    station = await daemon.stations.of(session.folder)
    successor = await daemon.interpreter.create(station, session.agent, session.title, session.id)
    if conversation:
        async with daemon.writer.transaction() as write:
            await write.update(Conversation, conversation, session=successor.id)
            await write.update(Session, successor.id, conversation=conversation)
    return daemon.reader.get(Session, successor.id)
