"""Guarded files: those that no checkpoint records, and of which turntree keeps a copy all the same.

A path is relative to the folder's root, or absolute for a file outside it.
"""

from enum import StrEnum, auto

from msgspec import Struct


class Harm(StrEnum):
    DELETED = auto()
    OVERWRITTEN = auto()


class Loss(Struct, frozen=True, kw_only=True):
    """Guarded or rebuildable files that a checkpoint's changes destroyed."""

    path: str
    """A file or, with a final slash, the folder that holds them."""
    harm: Harm
    files: int = 1
    size: int = 0
    """`files` and `size` are 0 for a rebuildable folder, which is never walked."""
    rebuildable: bool = False
    lost: str | None = None
    """Why they cannot come back. None if they can."""


class Unprotected(Struct, frozen=True, kw_only=True):
    """Files that a step could destroy for good."""

    path: str
    reason: str
    files: int = 1
    size: int = 0
    rebuildable: bool = False
    safe_from_deletion: bool = False
    """Whether only a write in place would destroy them."""


class Protection(Struct, frozen=True, kw_only=True):
    """How far a folder's guarded files are protected."""

    files: int = 0
    size: int = 0
    """`files` and `size` count the guarded files that are fully protected."""
    waiting: int = 0
    """How many have yet to be copied."""
    unprotected: tuple[Unprotected, ...] = ()
    stored_bytes: int = 0
    budget_bytes: int = 0
    problems: tuple[str, ...] = ()
    """Failures that leave more unprotected, such as a git state that could not be saved."""

    @property
    def at_risk(self) -> tuple[Unprotected, ...]:
        return tuple(each for each in self.unprotected if not each.rebuildable)

    @property
    def rebuildable(self) -> tuple[Unprotected, ...]:
        return tuple(each for each in self.unprotected if each.rebuildable)


class GuardedCollection(Struct, frozen=True, kw_only=True):
    """What `gc` has done with guarded files or, with no `bytes_after`, the most that it would."""

    bytes_before: int = 0
    bytes_after: int | None = None
    budget_bytes: int = 0
    versions_dropped: int = 0
    stores_removed: int = 0
    """Those of folders that are gone."""


class GuardedAction(StrEnum):
    CREATE = auto()
    OVERWRITE = auto()
    DELETE = auto()
    """Only an undo or a redo deletes a guarded file."""
    KEEP = auto()
    """It differs, and is left as it is unless it is asked for."""
    LOST = auto()
    REBUILD = auto()
    """It was deleted, and was never copied because it can be installed or built again."""

    @property
    def changes(self) -> bool:
        return self in (GuardedAction.CREATE, GuardedAction.OVERWRITE, GuardedAction.DELETE)


class GuardedChange(Struct, frozen=True):
    """What a restore or a revert does about one guarded file."""

    path: str
    action: GuardedAction
    reason: str | None = None
    """Why it is kept or lost."""
    can_take: bool = False
    """Whether it is kept only because it was not asked for."""
