"""A view of the timeline as numbered rows. Only the rows' keys are held; records are paged in."""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

from ..model.authors import GIT, OUTSIDE, TURNTREE
from ..model.records import Change, Checkpoint, Conversation, Folder, Kind, Operation, Run, Session
from ..model.remarks import Remark, remarks_on
from ..model.row_layout import OUTSIDE_SLOT, TRUNK, Fold, RowLayout, holds, key_of, seq_of
from ..model.row_words import operation_words, outside_words, place_words, summary_words
from ..model.step_labels import without_repeats
from ..model.timeline_rows import Row, RowKind, Tally, Turn
from ..text import plural
from .checkpoints import REMARKED, lineage
from .reader import Reader
from .row_facts import RowFinder, View, found_changes, view_condition
from .sessions import agent_session
from .turns import IN_TURN, last_of_turn, own_paths, summarise_turn

PAGE = 64
PAGES_KEPT = 64

Counter = Callable[[str, str], Tally | None]
"""Counts what differs between two snapshots, unless that would be slow."""


class Listing:
    """A view's rows, oldest first, fixed when the listing is created."""

    def __init__(self, reader: Reader, folder: Folder | None, view: View, count: Counter) -> None:
        self._reader, self._count = reader, lru_cache(PAGE)(count)
        self.view = view
        self.project = folder.project if folder else ""
        self.head = reader.find(Checkpoint, folder.head) if folder else None
        self.session = reader.find(Session, view.session)
        found = RowFinder(reader, self.project, self.head, view)
        self._operations, self._mid_turn = found.operations, found.mid_turn
        self._layout = RowLayout(found.facts)
        self._keys, self.graph = self._layout.keys, self._layout.graph
        self._page = lru_cache(PAGES_KEPT)(self._read_page)
        self.row = lru_cache(PAGE * PAGES_KEPT)(self._read_row)
        self.turn = lru_cache(PAGE * PAGES_KEPT)(self._turn_ending_at)
        self.own_paths = lru_cache(PAGE)(lambda turn: own_paths(reader, turn))
        self.remarks_between = lru_cache(PAGE)(self._remarks_between)
        self.current = self.index_of(self.head)
        """The row of the current position, if the view has it."""

    def __len__(self) -> int:
        return len(self._keys)

    def key(self, index: int) -> int:
        return self._keys[index]

    def nearest(self, key: int) -> int:
        """The row with this key, or the fold that hides it, or else the next row, or the last."""
        if not holds(self._keys, key) and (fold := self._fold_with(key)):
            key = fold.heading
        return max(0, min(bisect_left(self._keys, key), len(self) - 1))

    def index_of(self, checkpoint: Checkpoint | None) -> int | None:
        """A checkpoint's row. The current position may have a row that stands in for it."""
        if checkpoint is None:
            return None
        key = key_of(checkpoint.seq)
        keys = [key, key + OUTSIDE_SLOT] if self.view.path else [key]
        if self.head and checkpoint.id == self.head.id:
            fold = self._fold_with(key)
            keys.append(self._layout.facts.current_marker or (fold.heading if fold else key))
        return next((self.nearest(each) for each in keys if holds(self._keys, each)), None)

    def index_of_changes(self, checkpoint: Checkpoint | None) -> int | None:
        """The row that shows a checkpoint's own changes. A prompt's are in the row before it."""
        if checkpoint and checkpoint.kind is Kind.PROMPT:
            key = key_of(checkpoint.seq) + OUTSIDE_SLOT
            if holds(self._keys, key):
                return self.nearest(key)
        return self.index_of(checkpoint)

    def holds(self, checkpoint: Checkpoint | None) -> bool:
        return self.index_of(checkpoint) is not None

    def line_of(self, row: Row) -> str | None:
        """The span of `graph` that a row is on. A marker is on none, unless it is current."""
        if row.kind is RowKind.MARKER:
            return TRUNK if row.key == self._layout.facts.current_marker else None
        return self._layout.line_of(row.checkpoint.branch, row.key)

    def branch_ending_at(self, row: Row) -> str | None:
        """The branch to name on a row: one that ends here, among others that have no heading."""
        line, spans = self.line_of(row), self.graph.spans
        if line is None or spans[line].last != row.key or len(spans) - len(self._layout.headed) < 2:
            return None
        return None if row.checkpoint.branch in self._layout.headed else row.checkpoint.branch

    def open_folds(self) -> frozenset[int]:
        """The last key of each, which folding a turn never hides."""
        return frozenset(fold.keys[-1] for fold in self._layout.folds.values() if fold.is_open)

    def fold_around(self, row: Row) -> Fold | None:
        return row.fold or self._fold_with(row.key)

    def _fold_with(self, key: int) -> Fold | None:
        return next((fold for fold in self._layout.folds.values() if fold.has(key)), None)

    def _read_page(self, page: int) -> dict[int, Checkpoint]:
        seqs = list(map(self._seq_at, self._keys[page * PAGE : (page + 1) * PAGE]))
        found = self._reader.where(Checkpoint, "seq IN (SELECT value FROM json_each(?))", seqs)
        return {checkpoint.seq: checkpoint for checkpoint in found}

    def _seq_at(self, key: int) -> int:
        fold = self._layout.folds.get(key)
        return seq_of(fold.keys[-1] if fold else key)

    def _read_row(self, index: int) -> Row | None:
        """A row, or None if what it stands for has since been deleted."""
        key = self._keys[index]
        operation = (
            self._reader.find(Operation, self._operations[key]) if key in self._operations else None
        )
        if key > key_of(seq_of(key)):
            return self._marker(key, operation) if operation else None
        if (checkpoint := self._page(index // PAGE).get(self._seq_at(key))) is None:
            return None
        if fold := self._layout.folds.get(key):
            return self._heading(fold, checkpoint)
        if key != key_of(checkpoint.seq) and checkpoint.seq in self._mid_turn:
            return self._mid_turn_row(key, checkpoint)
        own = checkpoint.base, checkpoint.snapshot, self._own_tally(checkpoint)
        row = Row(RowKind.CHECKPOINT, key, checkpoint, *own, tuple(remarks_on(checkpoint)))
        is_safety = checkpoint.kind is Kind.SAFETY
        if key != key_of(checkpoint.seq) or (is_safety and found_changes(checkpoint)):
            return self._outside(row)
        if is_safety:
            return row._replace(tally=Tally(), words=self.words_for(checkpoint))
        if operation:
            words = operation_words(operation.summary, self._place_of)
            return row._replace(kind=RowKind.OPERATION, words=words)
        if checkpoint.kind is Kind.STEP:
            row = row._replace(words=without_repeats(checkpoint.label))
        return self._with_turn(row)

    def _with_turn(self, row: Row) -> Row:
        checkpoint = row.checkpoint
        is_prompt = checkpoint.kind is Kind.PROMPT
        if is_prompt:  # what it found has a row of its own
            row = row._replace(old=row.new, tally=Tally(), remarks=())
        turn = self.turn(
            last_of_turn(self._reader, checkpoint) if is_prompt else checkpoint, is_prompt
        )
        if turn is None:
            return row
        is_folded = self.view.folds(checkpoint.run) and turn.last.id == checkpoint.id
        return row._replace(
            turn=turn,
            old=turn.start or row.old,
            new=turn.last.snapshot,
            tally=turn.tally if is_prompt or is_folded else row.tally,
            remarks=turn.remarks if is_folded else row.remarks,
        )

    def _turn_ending_at(self, last: Checkpoint, always: bool = False) -> Turn | None:
        """The turn's summary, if this ends a turn or is the only row of a folded turn."""
        if last.run is None or last.kind not in IN_TURN:
            return None
        if not (always or last.kind is Kind.TURN) and not (
            self.view.folds(last.run) and last_of_turn(self._reader, last).id == last.id
        ):
            return None
        mixed = [seq for seq, each in self._mid_turn.items() if each.run == last.run]
        where = "seq IN (SELECT value FROM json_each(?))"
        found = self._reader.where(Checkpoint, where, mixed) if mixed else []
        return summarise_turn(self._reader, last, {c.seq: self._own_tally(c) for c in found})

    def _own_tally(self, checkpoint: Checkpoint) -> Tally:
        """The stored counts are of all that differs from the parent, whoever changed it."""
        mid_turn, stored = self._mid_turn.get(checkpoint.seq), Tally.of(checkpoint)
        if mid_turn is None or checkpoint.snapshot is None:
            return stored
        if mid_turn.new == checkpoint.snapshot:
            return Tally()
        return self._count(mid_turn.new, checkpoint.snapshot) or stored

    def _outside(self, row: Row) -> Row:
        row = row._replace(old=row.old or row.new)  # the first checkpoint changed no files
        every = self._reader.all(Change, checkpoint=row.checkpoint.id)
        changes = [each for each in every if each.author != TURNTREE and row.old != row.new]
        tally = row.tally
        if len(changes) < len(every):  # after a restore that left the files as they were
            counted = row.old and row.new and self._count(row.old, row.new)
            tally = counted or Tally(len(changes))
        return row._replace(kind=RowKind.OUTSIDE, tally=tally, words=outside_words(changes))

    def _mid_turn_row(self, key: int, after: Checkpoint) -> Row:
        _, old, new = self._mid_turn[after.seq]
        every = self._reader.all(Change, checkpoint=after.id)
        changes = [each for each in every if each.author in (OUTSIDE, GIT)]
        tally = Tally.of(after) if new == after.snapshot else self._count(old, new)
        row = Row(RowKind.MID_TURN, key, after, old, new, tally or Tally(len(changes)))
        return row._replace(words=outside_words(changes))

    def _marker(self, key: int, operation: Operation) -> Row | None:
        before = self._reader.find(Checkpoint, operation.safety)
        if not (before and (after := self._reader.find(Checkpoint, operation.head))):
            return None
        new = before.snapshot if operation.paths == () else after.snapshot
        words = operation_words(operation.summary, self._place_of)
        row = Row(RowKind.MARKER, key, after, before.snapshot, new, words=words)
        return row._replace(before=before, marked_at=operation.created_at)

    def _heading(self, fold: Fold, last: Checkpoint) -> Row:
        reader, start = self._reader, seq_of(fold.after)
        start += key_of(start) == fold.after
        within = "branch = ? AND seq >= ? AND seq <= ?"
        place = self.project, fold.branch, start, last.seq
        first = reader.first_where(Checkpoint, f"project = ? AND {within} ORDER BY seq", *place)
        first = first or last
        follows_outside_changes = fold.after == key_of(first.seq) + OUTSIDE_SLOT
        old = first.snapshot if follows_outside_changes else first.base or first.snapshot
        if not fold.is_branch:
            tally = Tally()
            for each in reader.where(Checkpoint, f"project = ? AND {within}", *place):
                tally = tally.plus(Tally.of(each) if fold.has(key_of(each.seq)) else Tally())
            row = Row(RowKind.REJECTIONS, fold.heading, last, old, last.snapshot, tally, fold=fold)
            return row._replace(words=plural(len(fold.keys), "rejection"))
        shown, parameters = view_condition(self.project, self.view)
        prompts = f"+({shown}) AND project = ? AND {within} AND kind = 'prompt'"
        count = reader.value(
            f"SELECT count(*) FROM checkpoints c WHERE {prompts}", *parameters, *place
        )
        sql = f"SELECT * FROM checkpoints c WHERE {prompts} ORDER BY seq LIMIT 1"
        named = next(iter(reader.query(Checkpoint, sql, *parameters, *place)), first)
        row = Row(RowKind.BRANCH, fold.heading, last, old, last.snapshot, fold=fold, prompts=count)
        return row._replace(words=self.words_for(named))

    def words_for(self, checkpoint: Checkpoint) -> str:
        """A checkpoint's label, with words in place of any id that turntree put in it."""
        if checkpoint.kind is Kind.SAFETY:
            summary = summary_words(checkpoint.label.removeprefix("Before: "), self._place_of)
            return f"Saved before: {summary}" if summary else ""
        if key_of(checkpoint.seq) in self._operations:
            return operation_words(checkpoint.label, self._place_of)
        return checkpoint.label

    def _place_of(self, prefix: str) -> str | None:
        return place_of(self._reader, self.project, prefix)

    def _remarks_between(self, one: Checkpoint, other: Checkpoint) -> tuple[Remark, ...]:
        """The remarks on the checkpoints that lead to only one of the two."""
        ends = lineage(self._reader, one), lineage(self._reader, other)
        where = f"project = ? AND branch = ? AND seq > ? AND seq <= ? AND {REMARKED}"
        found: list[Checkpoint] = []
        for branch in ends[0] | ends[1]:
            seqs = sorted(end.get(branch, -1) for end in ends)
            found += self._reader.where(Checkpoint, where, one.project, branch, *seqs)
        return tuple(remarks_on(*sorted(found, key=lambda each: each.seq)))


def place_of(reader: Reader, project: str, prefix: str) -> str | None:
    """Words for the checkpoint with this short id, if it is still there."""
    where = "id >= ?1 AND id < ?1 || char(127) AND +project = ?2"
    if (checkpoint := reader.first_where(Checkpoint, where, prefix, project)) is None:
        return None
    unsaved = False
    while checkpoint.kind is Kind.SAFETY and not checkpoint.name:
        if (parent := reader.find(Checkpoint, checkpoint.parent)) is None:
            return "the files as they were found"
        checkpoint, unsaved = parent, unsaved or found_changes(checkpoint)
    run = reader.find(Run, checkpoint.run)
    return place_words(checkpoint, run.prompt if run else "") + ", with later edits" * unsaved


def session_showing(reader: Reader, checkpoint: Checkpoint) -> str | None:
    """The agent session whose view shows a checkpoint, or None if only the project view does."""
    if conversation := reader.find(Conversation, checkpoint.conversation):
        return conversation.session
    session = agent_session(reader, checkpoint.session)
    return session.id if session else None


def latest_listing(reader: Reader, folder: Folder | None, count: Counter) -> Listing:
    """The initial listing: the session that contains the current position."""
    head = reader.find(Checkpoint, folder.head) if folder else None
    return Listing(reader, folder, View(session_showing(reader, head) if head else None), count)
