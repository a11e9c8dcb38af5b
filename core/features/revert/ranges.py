"""Reverting or picking what a diff shows: a range of checkpoints, or one hunk of it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...db.changes import changes_since
from ...db.checkpoints import files_of
from ...db.reader import Reader
from ...model.authors import OUTSIDE
from ...model.errors import RefusedError
from ...model.records import Change, Checkpoint, Kind, short
from ...model.reports import Extent, ShownDiff, Transfer
from ...objects.diff import split_lines, texts
from ...objects.store import ObjectStore
from .extents import checkpoints_in
from .steps import PathChange


def diff_of(reader: Reader, request: Transfer, project: str) -> ShownDiff | None:
    """The diff to take, or None if the request is for one author's work."""
    if request.shown or request.extent is not Extent.RANGE:
        return request.shown
    if request.since is None:
        raise RefusedError("A range needs two checkpoints.", "Write it as FROM..TO.")
    old, new = (reader.get(Checkpoint, id) for id in (request.since, request.target))
    if foreign := next((each for each in (old, new) if each.project != project), None):
        raise RefusedError(f"Checkpoint {short(foreign.id)} is of another project.")
    return ShownDiff(files_of(old), files_of(new), f"the changes {short(old.id)}..{short(new.id)}")


def changed_outside(reader: Reader, request: Transfer, extent: Extent) -> set[str]:
    """The paths in a request's diff that were changed outside the agent."""
    target = reader.get(Checkpoint, request.target)
    if since := reader.find(Checkpoint, request.since):
        rows = changes_since(reader, since, target)
    else:
        steps = checkpoints_in(reader, target.folder, request, extent)
        steps = [each for each in steps if extent is Extent.STEP or each.kind is not Kind.PROMPT]
        rows = [row for step in steps for row in reader.all(Change, checkpoint=step.id)]
    return {row.path for row in rows if row.author == OUTSIDE}


def with_edits(
    store: ObjectStore, pieces: Sequence[PathChange], shown: ShownDiff, backwards: bool
) -> PathChange:
    """Only the shown edits of a change to one file. With `backwards`, it is already reversed."""
    files = [piece for piece in pieces if not piece.is_folder]
    start, goal = (files[0].before.entry, files[0].after.entry) if len(files) == 1 else (None, None)
    if not (start and goal and (sides := texts(store, start, goal))):
        raise RefusedError("This hunk cannot be taken alone.", "Take its whole file.")
    lines, wanted = map(split_lines, sides)
    for edit in sorted(shown.edits, reverse=True):
        here, there = (edit[2:], edit[:2]) if backwards else (edit[:2], edit[2:])
        lines[slice(*here)] = wanted[slice(*there)]
    # With whitespace ignored, a last line that has no ending may be context, and no longer last.
    ending = b"\r\n" if b"\r\n" in sides[0] + sides[1] else b"\n"
    lines[:-1] = [line if line.endswith(b"\n") else line + ending for line in lines[:-1]]
    before = files[0].before
    entry = replace(start, blob=store.write_blob(b"".join(lines)))
    return PathChange(before, replace(before, entry=entry))
