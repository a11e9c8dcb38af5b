"""Prompts for an agent that is open in the user's own terminal."""

from msgspec import Struct

from .agents import TITLES
from .records import Run, short


class WaitingPrompt(Struct, frozen=True, kw_only=True):
    """Text that goes to the model with the next prompt of its session."""

    id: str
    session: str
    text: str
    created_at: str
    run: str | None = None
    """The run that it went with. None while it waits."""


class Sent(Struct, frozen=True, kw_only=True):
    """What became of a prompt: it has a `run`, or else it is `waiting`."""

    session: str
    agent: str
    run: Run | None = None
    waiting: WaitingPrompt | None = None
    submitted: bool = False
    """Whether the open agent takes the waiting prompt by itself, as soon as it is idle."""
    after_turn: bool = False
    """Whether that agent is in the middle of a turn."""

    @property
    def words(self) -> str:
        agent, name = TITLES[self.agent], short(self.session)
        if self.submitted and self.after_turn:
            return f"{agent} is at work in session {name}, and gets this when its turn ends."
        if self.submitted:
            return f"Sent to {agent}, which has session {name} open."
        if self.waiting:
            return f"{agent} has session {name} open, so this goes with your next prompt there."
        return f"Sent to {agent}, in session {name}."
