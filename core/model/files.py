"""Files in a snapshot, and the changes between two of them."""

from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from .records import Status

TOO_LARGE = "larger than"
"""How the reason begins for a file that is over the size limit."""


class EntryKind(StrEnum):
    FILE = auto()
    SYMLINK = auto()
    FOLDER = auto()


class Entry(Struct, frozen=True, gc=False):
    kind: EntryKind
    blob: str | None = None
    """A file's bytes or a symlink's target. None for a folder."""
    mode: int = 0o644
    """The permission bits."""
    private: bool = False
    """Never exported. A folder is private if it is there only to hold private files."""


class FileChange(Struct, frozen=True):
    path: str
    status: Status
    old_path: str | None
    """Set for a rename."""
    old: Entry | None
    new: Entry | None
    skipped: str | None = None
    """Why the new snapshot does not record the file."""


class Line(Struct, frozen=True, gc=False):
    sign: str
    """`+`, `-` or a space."""
    data: bytes
    """The line's bytes, with its line ending if it has one."""
    old: int | None
    new: int | None
    """`old` and `new` are the line's numbers on each side, from 1."""


class Hunk(Struct, frozen=True, gc=False):
    old: range
    new: range
    """`old` and `new` are the lines that the hunk spans on each side, from 0."""
    heading: bytes
    """The nearest line above its first change that looks like the start of a function."""
    lines: tuple[Line, ...]


class Edit(NamedTuple):
    path: str
    status: Status
    old: str
    new: str
    """`old` and `new` hold only the fragment that the tool call names."""
