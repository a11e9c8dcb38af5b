"""Requests to run an agent, to follow its output, and to steer its session."""

from dataclasses import dataclass, field

from ...model.records import Method, RunOptions
from ...model.reports import Answer, Output
from ...model.waiting import Sent, WaitingPrompt
from ...protocol.requests import Request


@dataclass(frozen=True)
class Caller:
    """The environment that an agent inherits from the requesting client. Never stored."""

    env: dict[str, str] = field(repr=False)
    umask: int = 0o022


class Send(Request[Sent]):
    prompt: str
    session: str | None
    agent: str | None
    terms: RunOptions
    caller: Caller
    may_wait: bool = False
    """If the user's own agent has the session open: leave the prompt waiting, or refuse it."""


class Discard(Request[list[WaitingPrompt]]):
    """Delete the prompts that wait for a session's next one, or only one of them."""

    session: str
    prompt: str | None = None


class Follow(Request[None]):
    """Stream a run's past and then live `Output` as updates, until the run ends."""

    catches_up = False
    run: str


class ListPermissionRequests(Request[list[Output]]):
    catches_up = False
    session: str


class Permit(Request[Output]):
    catches_up = False
    session: str
    request: str | None
    answer: Answer


class Pause(Request[bool]):
    """True if, within `wait` seconds, no tool is running and the checkpoint is taken."""

    session: str
    reason: str
    wait: float | None


class Resume(Request[str]):
    """Returns the id of the session that continues, which may be a new one."""

    session: str
    caller: Caller
    prompt: str | None
    from_start: bool
    fresh: bool
    agent: str | None
    at: str | None
    """The checkpoint to restore first, and to continue from."""
    method: Method | None
    allow: tuple[str, ...]


class Cancel(Request[None]):
    session: str


class End(Request[None]):
    session: str


class HoldPty(Request[None]):
    """Count a shell against its session's limit, until the client disconnects."""

    catches_up = False
    session: str


class CountPtys(Request[int]):
    catches_up = False
    session: str
