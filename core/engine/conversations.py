"""The conversations that agents have open."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from ..model.records import Conversation, Session
from ..model.states import SessionState
from ..processes import Process
from .turn_progress import TurnProgress


@dataclass(eq=False)
class OpenConversation:
    """Readable from anywhere, but changed only by messages to its folder's worker."""

    id: str
    agent: str
    native_id: str
    session: str
    folder: str
    forked_from: str | None = None
    transcript: Path | None = None
    process: Process | None = None
    turn: str | None = None
    working: bool = False
    """True between a prompt and the end of its turn."""
    background: bool = False
    busy_since: float = 0
    """The `uptime` of the last prompt that arrived while the agent was idle."""
    prompted_at: str = ""
    compacted: bool = False
    managed: bool = False
    """Whether turntree started the agent. If so, its hooks neither begin nor end runs."""
    closed: bool = False
    progress: TurnProgress = field(default_factory=TurnProgress)
    write_result: asyncio.Future[None] | None = None
    """The worker message that applies the result of this conversation's latest write."""

    @classmethod
    def of(cls, stored: Conversation, session: Session) -> "OpenConversation":
        pid, started = stored.pid, stored.pid_started
        return cls(
            stored.id,
            stored.agent,
            stored.native_id,
            session.id,
            session.folder,
            transcript=Path(stored.path) if stored.path else None,
            process=Process(pid, started) if pid and started is not None else None,
            working=session.state is SessionState.RUNNING and session.conversation == stored.id,
            background=stored.background,
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.agent, self.native_id

    @property
    def alive(self) -> bool:
        """Not the opposite of `gone`: both are False when the process is unknown."""
        return self.process is not None and self.process.alive()

    @property
    def gone(self) -> bool:
        return self.process is not None and not self.process.alive()

    def transcript_size(self) -> int:
        try:
            return os.path.getsize(self.transcript) if self.transcript else 0
        except OSError:
            return 0


class OpenConversations(dict[tuple[str, str], OpenConversation]):
    """Conversations by `key`. Closed ones stay until written, as they may be reopened first."""

    def all(self, folder: str | None = None, session: str | None = None) -> list[OpenConversation]:
        return [
            each
            for each in self.values()
            if not each.closed and folder in (None, each.folder) and session in (None, each.session)
        ]

    def any_at_work(self) -> bool:
        return any(each.process and (each.working or each.background) for each in self.values())
