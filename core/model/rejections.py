"""Hunks that the user has rejected."""

from enum import StrEnum, auto

from msgspec import Struct

from .review import ChangedLines


class RejectedHunk(Struct, frozen=True, kw_only=True):
    path: str
    line: int
    session: str | None
    """`path` and `line` are as the review of this session, or of all, showed them."""
    lines: tuple[ChangedLines, ...]
    size: int
    """How many of those changes the review showed."""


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
