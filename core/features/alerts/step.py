"""A step that may have destroyed something, and what it is found to have destroyed."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from ...model.records import Checkpoint
from ...workspace.rebuildable import USUAL

_DISPOSABLE_FOLDERS = {*USUAL.split(), "coverage", "test-results", "playwright-report"}
_DISPOSABLE_FILE = re.compile(
    r"\.DS_Store|\.coverage|\.eslintcache|.*(\.(py[co]|o|class|sw[op]|pid|tsbuildinfo)|-shm|~)"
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
class Commands:
    """What a step's tools ran, other than edit tools."""

    text: str

    def runs(self, pattern: str) -> bool:
        return bool(re.search(rf"(?<![\w.-])(?:{pattern})(?![\w-])", self.text, re.I))

    def names(self, path: str) -> bool:
        return self.runs(re.escape(basename(path)))

    def writes_over(self, path: str) -> bool:
        """Whether a command plainly puts something else in the file's place."""
        if basename(path) not in self.text:  # spares a pattern for each of many files
            return False
        name = re.escape(basename(path))
        replacing = r"(?<!>)>(?!>)\|? ?|\b(?:rm|cp|mv|truncate) (?:[^;&|]* )?"
        return bool(re.search(rf"(?:{replacing})['\"]?(?:\S*/)?{name}(?![\w.-])", self.text))

    def may_be_users(self, path: str, uncertain: bool) -> bool:
        """A change that someone else may have made counts only if a command points to it."""
        return uncertain and not (any(map(self.names, path.split("/"))) or self.runs("git|rm"))

    @property
    def only_moves(self) -> bool:
        """Whether what has gone was moved, perhaps out of sight."""
        return self.runs("mv") and not self.runs("rm|clean|reset|delete|unlink")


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
