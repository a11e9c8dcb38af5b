"""Hunks that the user has rejected."""

from enum import StrEnum, auto

from msgspec import Struct

from .review import ChangedLines


class RejectedHunk(Struct, frozen=True, kw_only=True):
    id: str
    path: str
    line: int
    """`id`, `path` and `line` are as the review showed them."""
    lines: tuple[ChangedLines, ...]


class RejectionState(StrEnum):
    WAITING = auto()
    CANCELLED = auto()
    """By an undo. A redo makes it wait again."""
    FAILED = auto()
    """In whole or in part. It is shown until the user next accepts or rejects something."""


class Rejection(Struct, frozen=True, kw_only=True):
    """A rejection made during an agent's turn. The operation that applies it takes its id."""

    id: str
    folder: str
    summary: str
    hunks: tuple[RejectedHunk, ...]
    state: RejectionState = RejectionState.WAITING
    changed_at: str
    """When it entered that state."""
    failure: str | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(hunk.path for hunk in self.hunks))
