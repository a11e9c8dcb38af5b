"""Requests about opening a session. `env` locates transcripts and is never stored."""

from ...model.opening import Opening
from ...protocol.requests import Request


class PrepareOpening(Request[Opening]):
    """Give the agent the session's conversation again, if it has lost its own copy."""

    session: str
    env: dict[str, str]
    pid: int | None
    """The process that is about to become the agent, unless it leaves the session as it is."""
