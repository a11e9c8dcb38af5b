"""The results of blame and of a file's history."""

from enum import StrEnum, auto

from msgspec import Struct

from .records import Status


class Origin(StrEnum):
    AGENT = auto()
    OUTSIDE = auto()
    TURNTREE = auto()
    GIT = auto()
    """A checkout, a pull, a merge or the like brought the line in."""
    BEFORE = auto()
    """The line existed when recording began."""
    UNSAVED = auto()
    """The line is newer than the current checkpoint."""


class BlamedLine(Struct, frozen=True, kw_only=True):
    line: int
    text: str
    origin: Origin
    checkpoint: str | None
    """The first checkpoint with the line. Like `created_at`, None for `BEFORE` and `UNSAVED`."""
    created_at: str | None
    step: str | None
    prompt: str | None
    agent: str | None
    session: str | None
    uncertain: bool


class Revision(Struct, kw_only=True):
    """A change to one file, and the checkpoint that first holds it."""

    checkpoint: str
    seq: int
    branch: str
    label: str
    by_step: bool = False
    """Whether the label is a step's, and so names the tools that ran."""
    created_at: str
    path: str
    old_path: str | None = None
    status: Status
    author: str
    uncertain: bool
    agent: str | None
    prompt: str | None
    previous: str | None
    """The snapshot of the checkpoint's parent."""
    base: str | None
    snapshot: str | None
