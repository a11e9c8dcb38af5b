"""The daemon's part in a commit: it saves the files first, and records the result."""

from msgspec import Struct

from ...model.review import ChangedLines
from ...protocol.requests import Request


class Begun(Struct):
    safety: str | None
    """None for a preview."""
    by_agent: bool
    """Whether an agent's tool call or hook ran the command."""


class BeginCommit(Request[Begun]):
    summary: str
    processes: list[int]
    """The client's pid and its ancestors'."""
    waits_for: list[str] | None
    """The sessions that must not be in a turn. None stands for all."""
    dry_run: bool


class WatchCommit(Request[None]):
    """Conclude this journal if its client dies."""

    id: str


class EndCommit(Request[tuple[str, ...]]):
    """Record a concluded journal. The result is the files that changed since it began."""

    id: str


class AcceptCommitted(Request[None]):
    """Accept the lines of those of these commits that the user made."""

    lines: dict[str, tuple[ChangedLines, ...]]
