"""A restore's many guarded files as a few rows, by folder."""

import os
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..text import legible_name, some
from .errors import RefusedError
from .guarded import GuardedAction, GuardedChange

MADE_LATER = "an agent made it later, so only naming it brings it back"
REPLACED_REPOSITORY = "another repository is in its place, so only naming it brings it back"
ONLY_BY_NAME = (MADE_LATER, REPLACED_REPOSITORY)

MOST_ROWS = 10
"""For each action and reason."""


class GuardedGroup(Struct, frozen=True):
    path: str
    """The one file or, with a final slash, the folder that holds them."""
    action: GuardedAction
    reason: str | None
    can_take: bool
    files: tuple[str, ...]


def by_folder(changes: Iterable[GuardedChange]) -> list[GuardedGroup]:
    alike: dict[GuardedChange, list[str]] = {}
    for change in changes:
        alike.setdefault(replace(change, path=""), []).append(change.path)
    groups = [
        GuardedGroup(_shared(files), each.action, each.reason, each.can_take, tuple(files))
        for each, paths in alike.items()
        for files in _split(paths)
    ]
    return sorted(groups, key=lambda each: (list(GuardedAction).index(each.action), each.path))


def _split(paths: list[str]) -> list[list[str]]:
    """Into as deep folders as fit in the rows."""
    if len(paths) <= MOST_ROWS:
        return [[path] for path in paths]
    above = {path: tuple(path.rstrip("/").split("/")[:-1]) for path in paths}
    for depth in range(max(path.count("/") for path in paths), -1, -1):
        groups: dict[tuple[str, ...], list[str]] = {}
        for path, folders in above.items():
            groups.setdefault(folders[: depth + path.startswith("/")], []).append(path)
        if len(groups) <= MOST_ROWS:
            break
    return list(groups.values())


def _shared(paths: list[str]) -> str:
    if len(paths) == 1:
        return paths[0]
    return (os.path.commonpath(list(set(map(os.path.dirname, paths)))) or ".").rstrip("/") + "/"


def nothing_brought_back(changes: Sequence[GuardedChange]) -> RefusedError | None:
    """For an operation that would change nothing, though guarded files are lost or differ."""
    if not (groups := by_folder(changes)):
        return None
    if offered := [each.path for each in groups if each.can_take]:
        by_name = all(each.reason in ONLY_BY_NAME for each in groups if each.can_take)
        return RefusedError(
            f"Nothing was changed, as these are taken back only if you ask: {some(offered)}.",
            "Name the path." if by_name else "Add --guarded, or name the path.",
        )
    first = groups[0]
    outcome = "has to stay as it is" if first.action is GuardedAction.KEEP else "cannot come back"
    return RefusedError(
        f"Nothing was changed. {legible_name(first.path)} {outcome}: {first.reason}.",
        "--dry-run lists the others." if len(groups) > 1 else None,
    )
