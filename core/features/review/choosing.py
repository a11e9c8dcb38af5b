"""Finding the pending changes that a user names by path, by hunk or by line."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...model.errors import PATHS_HINT, NotFoundError, RefusedError
from ...model.review import Part
from ...text import legible, legible_name
from ...workspace.coverage import is_under
from .marks import NAME, number_of
from .pending import PendingFile, PendingHunk

CHANGED_SINCE = "That part of the review has changed since it was read."


class Chosen(NamedTuple):
    file: PendingFile
    hunk: PendingHunk
    marks: set[int]
    by_id: bool


def choose(files: list[PendingFile], paths: Sequence[str], parts: Sequence[Part]) -> list[Chosen]:
    """The marks that are chosen in each hunk. With nothing named, that is all of them."""
    chosen: dict[str, Chosen] = {}
    for path in paths or (() if parts else (".",)):
        found = [file for file in files if _is_named(file, path)]
        if not found and path != ".":
            raise NotFoundError(
                f"There is nothing to review in '{legible_name(path)}'.", PATHS_HINT
            )
        for file in found:
            for hunk in file.hunks:
                chosen[hunk.id] = Chosen(file, hunk, {*hunk.shown, *hunk.unshown}, by_id=False)
    ids = {part.hunk for part in parts}
    hunks = {hunk.id: (file, hunk) for file in files for hunk in file.hunks if hunk.id in ids}
    for part in parts:
        file, hunk = hunks.get(part.hunk) or _by_prefix(files, part.hunk)
        earlier = chosen[hunk.id].marks if hunk.id in chosen else set()
        marks = earlier.union(_marks(file, hunk, set(part.lines)))
        chosen[hunk.id] = Chosen(file, hunk, marks, by_id=True)
    return list(chosen.values())


def leave_out(chosen: list[Chosen], marks: Mapping[int, set[int]]) -> Iterator[Chosen]:
    """`marks` are by the `id` of their history. The rest of a new file keeps its creation."""
    for each in chosen:
        if not (left := marks.get(id(each.file.history))):
            yield each
        elif not each.marks.intersection(each.hunk.shown) <= left:
            rest = {mark for mark in each.marks if mark not in left or number_of(mark) >= NAME}
            yield each._replace(marks=rest)


def _is_named(file: PendingFile, path: str) -> bool:
    return path == "." or is_under(file.path, {path}) or file.named.path == path


def _by_prefix(files: list[PendingFile], prefix: str) -> tuple[PendingFile, PendingHunk]:
    found = [(f, hunk) for f in files for hunk in f.hunks if prefix and hunk.id.startswith(prefix)]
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
    created = [m for m in hunk.unshown if number_of(m) >= NAME and file.history.now.entry.blob]
    return [hunk.shown[n] for n in lines] + created
