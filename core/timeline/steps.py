"""The changes that belong to one step, one turn or one session."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from ..errors import RefusedError
from ..model import Change, Checkpoint, Kind, Run, Session, short
from ..reports import Extent, Skipped
from ..storage.objects import ObjectStore
from ..storage.reader import Reader
from ..storage.snapshots import Entry, EntryKind, same
from ..text import one_line
from ..workspace.coverage import PastCoverage
from .diff import file_changes
from .forks import start_of
from .retention import THINNED
from .tree import files_of, lineage

TITLE_WIDTH = 60


class Side(Struct, frozen=True):
    snapshot: str
    path: str
    entry: Entry | None


class Piece(Struct, frozen=True):
    """A change to one file."""

    before: Side
    after: Side

    def reversed(self) -> "Piece":
        return Piece(self.after, self.before)

    @property
    def paths(self) -> set[str]:
        return {self.before.path, self.after.path}


@dataclass
class Work:
    title: str
    pieces: list[Piece] = field(default_factory=list)
    """In the order that they were made."""
    left: dict[str, Skipped] = field(default_factory=dict)
    """What changed meanwhile, but is no part of it."""
    uncertain: set[str] = field(default_factory=set)
    """The paths that someone else may have changed at the same time."""
    inexact: bool = False
    thinned: bool = False
    """Whether some of its steps are no longer stored."""


def work_of(
    reader: Reader,
    store: ObjectStore,
    checkpoint: Checkpoint,
    extent: Extent,
    tip: Checkpoint,
    since: Checkpoint | None = None,
) -> Work:
    """A session's steps are those that lead to `tip`, less those that lead to `since`."""
    files_of(checkpoint)
    if extent is Extent.STEP:
        if checkpoint.base is None:
            raise RefusedError(f"History starts at {short(checkpoint.id)}: it changed nothing.")
        by_agent = checkpoint.kind in (Kind.STEP, Kind.TURN)
        noun = "step" if by_agent else "checkpoint"
        work = Work(_title(noun, checkpoint.id, checkpoint.label))
        steps = [checkpoint]
    elif extent is Extent.FORK:
        start = start_of(reader, checkpoint.folder) or checkpoint
        work, by_agent = Work(_title("fork", checkpoint.id, start.branch)), False
        steps = [replace(checkpoint, base=start.snapshot)]
    elif extent is Extent.TURN:
        run = reader.first(Run, "id = ?", checkpoint.run)
        if run is None:
            raise RefusedError(f"Checkpoint {short(checkpoint.id)} is not part of a turn.")
        first, *_ = turn = reader.all(Checkpoint, "run = ? ORDER BY seq", run.id)
        last = turn[-1] if checkpoint.kind is not Kind.TURN else checkpoint
        work, by_agent = Work(_title("turn", last.id, run.prompt)), True
        steps = _steps_by(
            reader, checkpoint.session, last, first if first.kind is Kind.PROMPT else None
        )
        steps = [step for step in steps if step.seq >= first.seq]
    else:
        session = reader.get(Session, checkpoint.session)
        work, by_agent = Work(_title("session", session.id, session.title)), True
        steps = _steps_by(reader, session.id, tip, since)

    pieces: list[Piece] = []
    for step in steps:
        work.inexact |= step.inexact
        work.thinned |= step.snapshot is None or (extent is not Extent.STEP and step.gap == THINNED)
        pieces += _own_pieces(reader, store, step, checkpoint.session if by_agent else None, work)
    work.pieces = _chained(pieces)
    for piece in work.pieces:
        work.left.pop(piece.after.path, None)
    return work


def _title(noun: str, identifier: str, words: str) -> str:
    line = one_line(words[: TITLE_WIDTH * 4])
    line = line if len(line) <= TITLE_WIDTH else f"{line[: TITLE_WIDTH - 3]}..."
    return f"{noun} {short(identifier)}" + (f' "{line}"' if line else "")


def _steps_by(
    reader: Reader, session: str, tip: Checkpoint, since: Checkpoint | None
) -> list[Checkpoint]:
    """Another session's checkpoint may be the first to hold a change of this one's."""
    reach, passed = lineage(reader, tip), lineage(reader, since) if since else {}
    where = "id IN (SELECT checkpoint FROM changes WHERE author = ?) ORDER BY seq"
    return [
        step
        for step in reader.all(Checkpoint, where, session)
        if passed.get(step.branch, -1) < step.seq <= reach.get(step.branch, -1)
    ]


def _own_pieces(
    reader: Reader, store: ObjectStore, step: Checkpoint, author: str | None, work: Work
) -> Iterator[Piece]:
    if step.base is None or step.snapshot is None:
        return
    rows = {row.path: row for row in reader.all(Change, "checkpoint = ?", step.id)}
    coverage = cache(partial(PastCoverage, store))
    for change in file_changes(store, step.base, step.snapshot):
        before = Side(step.base, change.old_path or change.path, change.old)
        piece = Piece(before, Side(step.snapshot, change.path, change.new))
        # A path has no row if the step only put it back as its parent had it.
        row = rows.get(change.path)
        if author and (row.author if row else step.session) != author:
            work.left[change.path] = Skipped(change.path, "someone else changed it")
            continue
        # A file that only came into or went out of coverage was neither made nor deleted.
        absent = next((side for side in (piece.before, piece.after) if not side.entry), None)
        is_folder = any(e and e.kind is EntryKind.FOLDER for e in (change.old, change.new))
        if absent and (blind := coverage(absent.snapshot).blind_spot(absent.path, is_folder)):
            work.left[blind.path] = blind
            continue
        if author and row and row.uncertain:
            work.uncertain.add(change.path)
        yield piece


def _chained(pieces: list[Piece]) -> list[Piece]:
    """Changes to a file with no one else's between them become one, so they conflict only once."""
    chained: list[Piece] = []
    latest: dict[str, int] = {}
    for piece in pieces:
        index = latest.get(piece.before.path) if len(piece.paths) == 1 else None
        if index is not None and same(chained[index].after.entry, piece.before.entry):
            chained[index] = replace(chained[index], after=piece.after)
            continue
        for path in piece.paths:
            latest.pop(path, None)
        if len(piece.paths) == 1:
            latest[piece.after.path] = len(chained)
        chained.append(piece)
    return [p for p in chained if len(p.paths) > 1 or not same(p.before.entry, p.after.entry)]
