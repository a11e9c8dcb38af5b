"""The state of the user's git repository, as checkpoints and restores describe it."""

from collections.abc import Sequence
from enum import StrEnum, auto

from msgspec import Struct

MOST_EVENTS = 20


class GitAction(StrEnum):
    COMMIT = auto()
    SWITCH = auto()
    RESET = auto()
    CREATE = auto()
    DELETE = auto()
    MOVE = auto()
    STAGE = auto()


class GitEvent(Struct, frozen=True):
    """One thing that happened in git since the checkpoint before."""

    action: GitAction
    words: str
    """For example `Deleted branch topic`."""
    destructive: bool = False
    """Whether it dropped a branch, a tag, a stash, commits or staged changes."""


def bounded(events: Sequence[GitEvent]) -> tuple[GitEvent, ...]:
    """As many events as one checkpoint holds. The last stands for any more."""
    if len(events) <= MOST_EVENTS:
        return tuple(events)
    rest = events[MOST_EVENTS - 1 :]
    more = GitEvent(GitAction.MOVE, "More changes in git", any(each.destructive for each in rest))
    return (*events[: MOST_EVENTS - 1], more)


class GitPosition(Struct, frozen=True):
    head: str | None
    """None before the first commit, or without a repository."""
    branch: str | None
    """None if HEAD is detached."""


class GitComparison(Struct, frozen=True, kw_only=True):
    """git at a restore's target, beside git now."""

    then: GitPosition
    now: GitPosition
    moved: str | None = None
    """Both of them in a sentence, by branch and subject, if they differ."""
    changes: tuple[str, ...] = ()
    """What including git does, in words. Empty if there is nothing to put back."""
    left: tuple[str, ...] = ()
    """What stays as it is even so, each with its reason."""
    included: bool = False
    on_another_branch: bool = False
    """Whether the files would go onto a branch that is not theirs, unless git is included."""
