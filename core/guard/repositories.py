"""A `.git` inside the project is one unit: git's ordinary work in it destroys nothing."""

from ..model.guard_log import Happened, LogEntry

MADE_ONCE = "description"
"""git writes this only when it makes a repository, so a new one means a new repository."""
ESSENTIAL = ("HEAD", "objects")


def repository_of(path: str) -> str | None:
    """The `.git` that a path in the project is, or is in."""
    above, found, _ = f"{path}/".partition("/.git/")
    return f"{above}/.git" if found and not path.startswith("/") else None


def is_made_once(path: str) -> bool:
    return path.endswith(MADE_ONCE) and path == f"{repository_of(path)}/{MADE_ONCE}"


def ends_repository(entry: LogEntry) -> bool:
    """Whether its `.git` was deleted, emptied, or replaced by another."""
    if entry.happened is Happened.OVERWRITTEN and is_made_once(entry.path):
        return True
    top = repository_of(entry.path)
    whole = top and entry.path in (top, *(f"{top}/{name}" for name in ESSENTIAL))
    return bool(whole) and entry.happened in (Happened.DELETED, Happened.MOVED)
