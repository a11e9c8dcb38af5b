"""Which sessions are paused, and what their next hooks are to tell the agent."""

import asyncio
from dataclasses import dataclass, field

EDITED = "The user paused you and changed their request. It now reads:\n\n{}"


@dataclass
class PauseState:
    """What to do at a session's next tool boundaries."""

    free: asyncio.Event = field(default_factory=asyncio.Event)
    held: list[str | None] = field(default_factory=list)
    """The subagent of each hook that is being held. None is the main agent."""
    edit: str | None = None
    refused: str | None = None
    """The first call that was refused with the edit as its reason."""
    stop: bool = False


class Pauses(dict[str, PauseState]):
    """Pause states by session. Hooks of sessions that are not listed are never held."""

    def is_paused(self, session: str) -> bool:
        return session in self and not self[session].free.is_set()

    def suspend(self, session: str) -> None:
        self.setdefault(session, PauseState()).free.clear()

    def release(self, session: str) -> None:
        if state := self.get(session):
            state.free.set()

    def steer(self, session: str, prompt: str) -> None:
        self[session].edit, self[session].refused = EDITED.format(prompt), None

    def stop(self, session: str) -> None:
        """Refuse every further tool call, until the user's next prompt."""
        state = self.setdefault(session, PauseState())
        state.stop, state.edit = True, None
        state.free.set()

    def forget(self, session: str) -> None:
        self.release(session)
        self.pop(session, None)
