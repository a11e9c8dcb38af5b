"""What `turntree status` reports."""

from msgspec import Struct

from .guarded import Protection
from .open_agents import OpenAgent
from .waiting import WaitingPrompt


class Unreviewed(Struct, frozen=True):
    files: int = 0
    hunks: int = 0
    """`files` and `hunks` leave out what is in `rejecting`."""
    rejecting: int = 0
    """How many rejected hunks wait for the end of an agent's turn."""
    warnings: tuple[str, ...] = ()


class FolderStatus(Struct, frozen=True, kw_only=True):
    root: str
    recording: bool = False
    """Whether an agent or a watched command is being recorded here."""
    agents: tuple[OpenAgent, ...] = ()
    waiting_elsewhere: tuple[OpenAgent, ...] = ()
    """The agents of other folders and projects that wait for the user."""
    waiting_prompts: tuple[WaitingPrompt, ...] = ()
    review: Unreviewed = Unreviewed()
    git_branch: str | None = None
    problems: tuple[str, ...] = ()
    protection: Protection | None = None
    """None if it is not known."""
