"""Finding the pending changes that a user names by path, by hunk or by line."""

from collections.abc import Sequence

from ...model.errors import PATHS_HINT, NotFoundError, RefusedError
from ...model.records import Status
from ...model.review import Part
from ...text import legible, legible_name
from ...workspace.coverage import is_under
from .marks import NAME, number_of
from .pending import PendingFile, PendingHunk

CHANGED_SINCE = "That part of the review has changed since it was read."


def choose(
    files: list[PendingFile], paths: Sequence[str], parts: Sequence[Part]
) -> list[tuple[PendingFile, set[int]]]:
    """The marks that are chosen in each file. With nothing named, that is all of them."""
    marks: list[set[int]] = [set() for _ in files]
    for path in paths or (() if parts else (".",)):
        found = [n for n, file in enumerate(files) if _is_named(file, path)]
        if not found and path != ".":
            raise NotFoundError(
                f"There is nothing to review in '{legible_name(path)}'.", PATHS_HINT
            )
        for n in found:
            marks[n].update(m for hunk in files[n].hunks for m in (*hunk.shown, *hunk.unshown))
    hunks = {hunk.id: (n, hunk) for n, file in enumerate(files) for hunk in file.hunks if parts}
    for part in parts:
        n, hunk = hunks.get(part.hunk) or _by_prefix(hunks, part.hunk)
        marks[n].update(_marks(files[n], hunk, set(part.lines)))
    return [(file, own) for file, own in zip(files, marks, strict=True) if own]


def _is_named(file: PendingFile, path: str) -> bool:
    return path == "." or is_under(file.path, {path}) or file.named.path == path


def _by_prefix(hunks: dict[str, tuple[int, PendingHunk]], prefix: str) -> tuple[int, PendingHunk]:
    found = [each for name, each in hunks.items() if prefix and name.startswith(prefix)]
    if len(found) > 1:
        raise NotFoundError(f"More than one hunk begins with '{legible(prefix)}'.")
    if not found:
        raise NotFoundError(
            f"There is no hunk '{legible(prefix)}' to review.",
            "It has been decided, or its lines have changed. `turntree review` lists the hunks.",
        )
    return found[0]


def _marks(file: PendingFile, hunk: PendingHunk, lines: set[int]) -> list[int]:
    every = set() if hunk.summary else set(range(len(hunk.rows)))
    if not lines <= every:
        raise RefusedError(f"Hunk {hunk.id} has {len(every)} changed lines.")
    if lines in (set(), every):
        return hunk.shown + hunk.unshown
    # Any part of a new file needs the file. Part of a deleted one does not decide the deletion.
    created = [m for m in hunk.unshown if number_of(m) >= NAME and file.status is Status.ADDED]
    return [hunk.shown[n] for n in lines] + created
