"""Opening a session in its agent, with the flags that the agent was launched with."""

from msgspec import Struct

UNATTENDED = "Session {name} is {state}, so this starts an unattended run of {agent}."


class Flag(Struct, frozen=True):
    name: str
    value: str | None = None


class LaunchFlags(Struct, frozen=True):
    """What is kept of an agent's command line. It holds no prompt and no secret."""

    kept: tuple[Flag, ...] = ()
    """Their paths are absolute."""
    dropped: tuple[str, ...] = ()
    """The names of the flags that are unknown, or whose values may be secret."""
    lost_limits: bool = False
    """Whether a dropped flag may have restricted the agent."""


class StoredLaunch(Struct, frozen=True, kw_only=True):
    """A session's latest launch by the user. It never leaves the machine."""

    session: str
    agent: str
    folder: str
    root: str
    """Where `folder` was then."""
    flags: LaunchFlags


class Opening(Struct, frozen=True, kw_only=True):
    """How to start a session's agent where it left off."""

    session: str
    agent: str
    directory: str
    conversation: str | None
    """The agent's own id for it. None if the agent is to begin a new one."""
    notes: tuple[str, ...] = ()
