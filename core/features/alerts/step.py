"""A step that may have destroyed something, and what it is found to have destroyed."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ...model.records import Checkpoint
from ...workspace.rebuildable import USUAL
from .commands import Commands

_DISPOSABLE_FOLDERS = {*USUAL.split(), "coverage", "test-results", "playwright-report"}
_DISPOSABLE_FILE = re.compile(
    r"\.DS_Store|\.coverage(\..+)?|coverage\.xml|\.eslintcache|.*(-shm|~)"
    r"|.*\.(py[cod]|o|a|so|dylib|gcda|gcno|class|sw[op]|pid|tsbuildinfo)"
)


class Verb(StrEnum):
    DELETED = "deleted"
    EMPTIED = "emptied"
    OVERWROTE = "overwrote"
    DISCARDED = "discarded uncommitted changes to"
    DROPPED = "dropped"


class Destroyed(NamedTuple):
    verb: Verb
    name: str
    """A path or, with `--git`, words such as `branch topic`."""
    flags: tuple[str, ...] = ()
    """What `revert` needs to bring it back."""
    lost: str | None = None
    """Why it cannot come back. None if it can."""
    predates_turn: bool = True
    """Whether going back to the turn's prompt brings it back as it was."""


@dataclass(frozen=True)
class Step:
    checkpoint: Checkpoint
    turn_start: Checkpoint | None
    root: Path
    commands: Commands


def is_disposable(path: str) -> bool:
    """Whether a program makes the file again by itself, even where git does not ignore it."""
    *folders, name = path.split("/")
    in_project = not path.startswith("/") and not _DISPOSABLE_FOLDERS.isdisjoint(folders)
    return in_project or bool(_DISPOSABLE_FILE.fullmatch(name))
