"""What `turntree status` reports."""

from typing import Literal

from msgspec import Struct

from .guarded import Protection
from .waiting import WaitingPrompt


class OpenAgent(Struct, frozen=True):
    agent: str
    session: str
    activity: Literal["working", "open"]


class FolderStatus(Struct, frozen=True, kw_only=True):
    root: str
    recording: bool = False
    """Whether an agent or a watched command is being recorded here."""
    agents: tuple[OpenAgent, ...] = ()
    waiting_prompts: tuple[WaitingPrompt, ...] = ()
    git_branch: str | None = None
    problems: tuple[str, ...] = ()
    protection: Protection | None = None
    """None if it is not known."""
