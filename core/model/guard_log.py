"""What a folder's guard store holds: its guarded files, and the log of their changes.

A path is relative to the folder's root, or absolute for a file outside it. A *mark* is the number
of the log's latest entry at some moment.
"""

from enum import StrEnum, auto

from msgspec import Struct

from .files import EntryKind


class Held(StrEnum):
    """How a version's bytes are kept."""

    CHUNKS = auto()
    FILE = auto()
    """A file of the store's own, usually a reflink."""
    LINK = auto()
    DESCRIPTOR = auto()

    @property
    def is_shared(self) -> bool:
        """Whether a write to the user's file changes these bytes too."""
        return self in (Held.LINK, Held.DESCRIPTOR)


class Content(Struct, frozen=True):
    """Bytes that versions refer to. An append extends them, and a version is their start."""

    id: int
    held: Held
    size: int
    digests: bytes
    """The digest of each chunk or, if it is not held in chunks, one digest of a sample."""


class Version(Struct, frozen=True):
    kind: EntryKind
    mode: int
    size: int
    mtime_ns: int
    content: int | None = None
    """The id of a file's bytes or a symlink's target."""
    lost: str | None = None
    """Why it cannot come back. None if it can."""
    database: bool = False
    """A SQLite database with its log applied. Any side file at its path must go when it returns."""


class GuardedFile(Struct, frozen=True):
    """A guarded file, symlink or folder, as it was at the latest look."""

    path: str
    version: Version
    inode: int
    stamp: int
    waiting: bool = False
    """Whether a copy has yet to be tried."""
    problem: str | None = None
    """Why it is not fully protected."""


class Happened(StrEnum):
    CREATED = auto()
    DELETED = auto()
    OVERWRITTEN = auto()
    APPENDED = auto()
    MOVED = auto()
    MODE_CHANGED = auto()
    FOUND = auto()
    """It became guarded, and may have existed before."""
    LEFT = auto()
    """It still exists, and is now recorded or rebuildable."""
    SAVED = auto()
    """A restore was about to change it, and an undo brings back `before`."""

    @property
    def destroys(self) -> bool:
        return self in (Happened.DELETED, Happened.OVERWRITTEN)


class LogEntry(Struct, frozen=True):
    number: int
    path: str
    happened: Happened
    before: Version | None
    """None if it was created or found."""
    author: str
    """A session id, `OUTSIDE` or `TURNTREE`."""
    uncertain: bool
    at: float
    """The same for all that one look found."""
    moved_to: str | None = None
