"""The changes in a file's history that are still to be reviewed, grouped into hunks."""

import hashlib
import os
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.files import EntryKind
from ...model.records import Status
from ...objects.diff import CONTEXT
from ...text import legible_name
from .file_history import FileHistory, Version
from .marks import EXISTENCE, MODE, NAME, number_of, version_of


class Row(NamedTuple):
    sign: str
    line: int
    place: int
    """Its place in the history's `order`."""
    old: int
    new: int
    """`old` and `new` count the lines before it on each side."""


@dataclass
class PendingHunk:
    rows: list[Row] = field(default_factory=list)
    """The added and removed lines. In each run of them, the removed ones come first."""
    shown: list[int] = field(default_factory=list)
    """The marks of `rows` and, after them, of any other change that the hunk shows."""
    unshown: list[int] = field(default_factory=list)
    """The marks that are decided with it: lines that came and went, and a new file's creation."""
    summary: str = ""
    id: str = ""


class PendingFile(NamedTuple):
    history: FileHistory
    status: Status
    mode: Version
    named: Version
    """`mode` and `named` are the versions that have those, as they were accepted."""
    hunks: list[PendingHunk]
    binary: bool

    @property
    def path(self) -> str:
        return (self.named if self.status is Status.REMOVED else self.history.now).path


def version_before(
    history: FileHistory, attribute: int, is_chosen: Callable[[int], bool]
) -> tuple[Version, list[int]]:
    """The version from before the attribute's latest chosen changes, and their marks."""
    found, marks = history.now, []
    for mark, before in history.changes_of(attribute):
        if not is_chosen(mark):
            break
        found = before
        marks.append(mark)
    return found, marks


def pending_test(
    history: FileHistory, accepted: Container[int], session: str | None
) -> Callable[[int], bool]:
    own = {
        number
        for number, version in enumerate(history.versions)
        if version.step.is_agents and session in (None, version.step.author)
    }
    return lambda mark: version_of(mark) in own and mark not in accepted


def pending_in(history: FileHistory, is_pending: Callable[[int], bool]) -> PendingFile | None:
    now = history.now
    existed, created = version_before(history, EXISTENCE, is_pending)
    mode, mode_marks = version_before(history, MODE, is_pending)
    named, name_marks = version_before(history, NAME, is_pending)
    if not (existed.entry.blob or now.entry.blob):
        return None
    rows = _rows(history, is_pending)
    binary = any(history.versions[version_of(row.line)].opaque for row in rows)
    if now.opaque and not any(row.sign == "+" for row in rows):
        rows, binary = [], True
    status = Status.MODIFIED if named.path == now.path else Status.RENAMED
    is_new = not existed.entry.blob
    if is_new:  # with lines of someone else's, it would be there even without its hunks
        is_shared = len(history.order) - len(history.removed) > len(rows)
        status = Status.MODIFIED if is_shared else Status.ADDED
    elif not now.entry.blob:
        status = Status.REMOVED
    runs = [rows] * bool(rows) if binary or status is Status.REMOVED else _runs(rows)
    hunks = [_hunk(history, run, is_pending) for run in runs]
    if binary and hunks:
        hunks[0].summary = "symlink" if now.entry.kind is EntryKind.SYMLINK else "binary or huge"
    if is_new or status is Status.REMOVED:
        if not hunks and status is not Status.MODIFIED:
            hunks = [PendingHunk(shown=created[:1], summary=f"{status} file")]
        for hunk in hunks:
            hunk.unshown += (*created, *mode_marks, *name_marks)
    else:
        if mode.entry.kind is not now.entry.kind and hunks:
            hunks[0].unshown += mode_marks
        elif mode.entry.mode != now.entry.mode:
            summary = f"mode {mode.entry.mode:o} to {now.entry.mode:o}"
            hunks.insert(0, PendingHunk(shown=mode_marks, summary=summary))
        if status is Status.RENAMED:
            summary = f"renamed from {legible_name(named.path)}"
            hunks.insert(0, PendingHunk(shown=name_marks, summary=summary))
    for hunk in hunks:
        hunk.id = _identifier(history, hunk.shown)
    return (
        PendingFile(history, status, now if is_new else mode, named, hunks, binary)
        if hunks
        else None
    )


def _rows(history: FileHistory, is_pending: Callable[[int], bool]) -> list[Row]:
    removed, digests = history.removed, history.digests
    added = {line for line in digests if is_pending(line)}
    gone = {line for line, removal in removed.items() if is_pending(removal)} - added
    added -= removed.keys()
    rows: list[Row] = []
    old = new = 0
    for place, line in enumerate(history.order if added or gone else ()):
        if line in gone:
            rows.append(Row("-", line, place, old, new))
            old += 1
        elif line in added:
            last = rows[-1] if rows else None
            is_next = last and last.sign == "-" and (last.old + 1, last.new) == (old, new)
            if last and is_next and digests[last.line] == digests[line]:
                rows.pop()  # it was written again as it was
            else:
                rows.append(Row("+", line, place, old, new))
            new += 1
        elif line not in removed:
            old, new = old + 1, new + 1
    return rows


def _unchanged_between(earlier: Row, later: Row) -> int:
    return later.old - earlier.old - (earlier.sign == "-")


def _runs(rows: list[Row], apart: int = 2 * CONTEXT) -> list[list[Row]]:
    """Split the rows wherever more than `apart` unchanged lines lie between them."""
    runs: list[list[Row]] = []
    for row in rows:
        if runs and _unchanged_between(runs[-1][-1], row) <= apart:
            runs[-1].append(row)
        else:
            runs.append([row])
    return runs


def _hunk(history: FileHistory, rows: list[Row], is_pending: Callable[[int], bool]) -> PendingHunk:
    order, removed = history.order, history.removed
    start, stop = rows[0].place, rows[-1].place + 1
    while start and order[start - 1] in removed:
        start -= 1
    while stop < len(order) and order[stop] in removed:
        stop += 1
    ordered: list[Row] = []
    for run in _runs(rows, apart=0):
        old, new = run[0].old, run[0].new
        gone, added = ([row for row in run if row.sign == sign] for sign in "-+")
        ordered += (row._replace(new=new) for row in gone)
        ordered += (row._replace(old=old + len(gone)) for row in added)
    shown = [removed[row.line] if row.sign == "-" else row.line for row in ordered]
    unshown: list[int] = []
    if stop - start > len(rows):
        own = {row.line for row in rows}
        for line in order[start:stop]:
            marks = [line, removed[line]] if line in removed else [line]
            if line not in own and is_pending(marks[-1]):
                unshown += filter(is_pending, marks)
    return PendingHunk(ordered, shown, unshown)


def _identifier(history: FileHistory, marks: list[int]) -> str:
    found = hashlib.blake2b(digest_size=6)
    for number in sorted({version_of(mark) for mark in marks}):
        version = history.versions[number]
        found.update(os.fsencode(f"{version.step.checkpoint}\0{version.path}\0"))
    found.update(repr([number_of(mark) for mark in marks]).encode())
    return found.hexdigest()
