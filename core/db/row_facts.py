"""The queries that decide which rows a view of the timeline has."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ..model.authors import GIT, OUTSIDE
from ..model.records import Checkpoint, Folder, Kind
from ..model.row_layout import OUTSIDE_SLOT, SHIFT, Position, RowFacts, holds, key_of
from .checkpoints import REMARKED
from .folders import displaced_root
from .reader import Reader
from .turns import IS_IN_TURN, LAST_OF_TURN

_FOUND_CHANGES = f"(base != snapshot OR {REMARKED})"
_UNUSUAL = f"""(kind = 'safety' OR name IS NOT NULL OR pinned
               OR (kind = 'prompt' AND {_FOUND_CHANGES}))"""
"""The same words as in the index `unusual_checkpoints`, or SQLite would not use it."""
_KEYS = f"json_group_array(seq << {SHIFT})"
_CHANGED_NOTHING = """o.paths IS '[]' AND NOT o.moves_head AND NOT o.moves_conversation
                      AND o.git_changes IS NULL AND o.guard_marks IS NULL"""
_OTHERS = OUTSIDE, GIT


class MidTurn(NamedTuple):
    """Changes made outside the agent during a run, between two snapshots."""

    run: str | None
    old: str
    new: str


class View(NamedTuple):
    session: str | None = None
    """None means the whole project."""
    path: str = ""
    """Show only checkpoints that changed or destroyed a path with this text or glob."""
    kind: Kind | None = None
    folded: bool = False
    toggled: frozenset[str] = frozenset()
    """The runs for which `folded` is inverted."""
    opened: frozenset[int] = frozenset()
    """The keys of rows that were asked for. The branches and rejections around them unfold."""
    folds_branches: bool = True
    """If false, no branch or run of rejections is folded."""

    @property
    def filtered(self) -> bool:
        return bool(self.path or self.kind)

    def folds(self, run: str | None) -> bool:
        return run is not None and not self.filtered and self.folded != (run in self.toggled)


def is_empty_safety(checkpoint: Checkpoint) -> bool:
    """Whether this is a safety checkpoint that holds nothing new, and so needs no row."""
    marked = checkpoint.name or checkpoint.pinned or checkpoint.gap or not checkpoint.parent
    return checkpoint.kind is Kind.SAFETY and not (marked or found_changes(checkpoint))


def found_changes(checkpoint: Checkpoint) -> bool:
    """`_FOUND_CHANGES`, for a checkpoint that has been read."""
    differs = checkpoint.base and checkpoint.snapshot and checkpoint.base != checkpoint.snapshot
    return bool(differs or checkpoint.losses or checkpoint.git_events)


def view_condition(project: str, view: View) -> tuple[str, list[object]]:
    """Which of `checkpoints c` the view has, folded or not."""
    terms: list[tuple[str, list[object]]] = [("project = ?", [project])]
    if view.session:
        carried = "conversation IN (SELECT id FROM conversations WHERE session = ?)"
        forks = """SELECT f.id FROM sessions s JOIN sessions f ON f.project = s.project
                   WHERE s.id = ?1 AND f.forked_from = ?1 AND f.folder != s.folder"""
        # A session may also have worked in other projects, whose branches are not these.
        shown = f"(session = ? OR {carried} OR session IN ({forks})) AND +project = ?"
        terms = [(shown, [view.session, view.session, project])]
    if view.kind:
        terms.append(("kind = ?", [view.kind]))
    if view.path:
        fits = "instr(lower(path), lower(?)) OR path GLOB ?"
        changed = f"id IN (SELECT checkpoint FROM changes WHERE {fits})"
        destroyed = f"""losses != '[]' AND EXISTS (SELECT 1 FROM (
            SELECT json_extract(value, '$.path') AS path FROM json_each(c.losses)
        ) WHERE {fits})"""
        terms.append((f"({changed} OR {destroyed})", [view.path] * 4))
    return " AND ".join(term for term, _ in terms), [p for _, given in terms for p in given]


class RowFinder:
    """Gathers a view's `RowFacts`."""

    def __init__(self, reader: Reader, project: str, head: Checkpoint | None, view: View) -> None:
        self._reader, self._project, self._head, self._view = reader, project, head, view
        self._where, self._parameters = view_condition(project, view)
        self.operations: dict[int, str] = {}
        """The id of the operation that a row stands for, by the row's key."""
        self.mid_turn: dict[int, MidTurn] = {}
        """By the `seq` of the checkpoint that follows them."""
        self._left_out: list[Position] = []
        self.facts = RowFacts(self._checkpoints(), self._forks(), None)
        self._add_unusual()
        self._add_mid_turn()
        self._add_operations()
        self._add_positions()

    def _checkpoints(self) -> dict[str, list[int]]:
        view, where, parameters = self._view, self._where, self._parameters
        if not view.filtered and (view.folded or view.toggled):
            where += f""" AND NOT (run IS NOT NULL
                AND (run IN (SELECT value FROM json_each(?))) != ?
                AND {IS_IN_TURN} AND id != ? AND name IS NULL AND gap IS NULL
                AND NOT pinned AND NOT compacted AND seq < {LAST_OF_TURN})"""
            head = self._head.id if self._head else ""
            parameters = [*parameters, list(view.toggled), view.folded, head]
        sql = f"""SELECT branch, {_KEYS} FROM checkpoints c
                  WHERE {where} GROUP BY branch"""
        found = self._reader.rows(sql, *parameters)
        return {branch: sorted(msgspec.json.decode(keys)) for branch, keys in found}

    def _forks(self) -> dict[str, Position | None]:
        # Going back to a prompt means going back to before it: the prompt is left behind too.
        sql = """SELECT b.name, c.branch, c.seq, c.kind = 'prompt' AND NOT EXISTS (
                     SELECT 1 FROM checkpoints WHERE parent = c.id AND +branch = b.name
                                                     AND +run = c.run)
                 FROM branches b LEFT JOIN checkpoints c ON c.id = b.parent
                 WHERE b.project = ? ORDER BY b.rowid"""
        return {
            name: Position(branch, key_of(seq) + OUTSIDE_SLOT * is_before) if seq else None
            for name, branch, seq, is_before in self._reader.rows(sql, self._project)
        }

    def _add_unusual(self) -> None:
        """Add rows for what prompts found, and drop those of safety checkpoints that found none."""
        view, facts = self._view, self.facts
        marked, found = "(name IS NOT NULL OR pinned)", _FOUND_CHANGES
        holds_work = f"({marked} OR {found} OR gap IS NOT NULL OR parent IS NULL)"
        sql = f"""SELECT branch,
                {_KEYS} FILTER (WHERE iif(kind = 'safety', {holds_work}, {marked})),
                {_KEYS} FILTER (WHERE kind = 'safety' AND {holds_work} IS NOT 1),
                {_KEYS} FILTER (WHERE kind = 'prompt' AND {found})
            FROM checkpoints c WHERE +({self._where}) AND project = ? AND {_UNUSUAL}
            GROUP BY +branch"""
        for branch, *lists in self._reader.rows(sql, *self._parameters, self._project):
            kept, empty, prompts = map(msgspec.json.decode, lists)
            facts.kept += kept
            left_out = [] if view.filtered else [key for key in empty if key not in view.opened]
            if view.path or not view.kind:
                self._insert(branch, [key + OUTSIDE_SLOT for key in prompts])
            if view.path:  # what matched is not the prompt's work
                left_out = prompts
            self._left_out += (Position(branch, key) for key in left_out)

    def _add_mid_turn(self) -> None:
        """A step's base has what came before it. A turn's end may have only outside changes."""
        sql = f"""SELECT seq, branch, run, (SELECT snapshot FROM checkpoints WHERE id = c.parent),
                         base, snapshot, kind = 'turn' AND NOT EXISTS (
                             SELECT 1 FROM changes
                             WHERE checkpoint = c.id AND +author NOT IN {_OTHERS})
                  FROM checkpoints c WHERE +({self._where}) AND kind IN ('step', 'turn')
                      AND id IN (SELECT checkpoint FROM changes WHERE author IN {_OTHERS})"""
        for seq, branch, run, *snapshots, is_all in self._reader.rows(sql, *self._parameters):
            old, base, new = snapshots
            if old and base and new and (is_all or old != base):
                self.mid_turn[seq] = MidTurn(run, old, new if is_all else base)
                if not self._view.filtered:
                    insort(self.facts.by_branch.setdefault(branch, []), key_of(seq) + OUTSIDE_SLOT)

    def _add_operations(self) -> None:
        """An operation's row is the checkpoint of its result, or else a marker."""
        sql = f"""SELECT o.id, o.kind, o.head, s.seq,
                EXISTS (SELECT 1 FROM checkpoints c
                        WHERE +({self._where}) AND id IN (o.safety, o.head)),
                (SELECT min(seq) FROM checkpoints WHERE parent = o.safety AND NOT o.moves_head
                     AND kind = 'manual' AND created_at >= o.created_at AND label != ''
                     AND instr(o.summary, label) = 1)
            FROM operations o JOIN checkpoints s ON s.id = o.safety
                JOIN checkpoints h ON h.id = o.head
            WHERE o.folder IN (SELECT id FROM folders WHERE project = ?) AND o.done
                AND NOT ({_CHANGED_NOTHING})
            ORDER BY o.rowid"""
        facts, head, last = self.facts, self._head, 0
        markers, rejections = [], []
        found = self._reader.rows(sql, *self._parameters, self._project)
        for id, kind, went_to, safety, in_view, result in found:
            # A safety checkpoint can be used again, so an operation also follows the one before.
            last = max(last, key_of(result or safety))
            if result:
                self.operations[key_of(result)] = id
                rejections += [key_of(result)] * (kind == "reject")
            elif in_view and not self._view.filtered:
                last += 1
                self.operations[last] = id
                markers.append(last)
                if head and went_to == head.id:
                    facts.current_marker = last
        facts.markers, facts.rejections = markers, rejections

    def _add_positions(self) -> None:
        facts, head = self.facts, self._head
        current = Position(head.branch, key_of(head.seq)) if head else None
        has_current = bool(current and holds(facts.by_branch.get(current.branch, ()), current.key))
        if current not in self._left_out:
            facts.current_marker = None
        for each in self._left_out:
            keys = facts.by_branch.get(each.branch, [])
            if holds(keys, each.key) and (
                each != current or facts.current_marker or self._view.path
            ):
                del keys[bisect_left(keys, each.key)]
        ends = [Position(branch, keys[-1]) for branch, keys in facts.by_branch.items() if keys]
        latest = max(ends, key=lambda end: end.key, default=None)
        # A session that the folder has left is still read as it ended.
        is_here = has_current or (current and not self._view.session)
        facts.trunk = current if is_here else latest
        if facts.trunk and head and self._view.folds_branches and not self._view.filtered:
            facts.live, facts.opened = [facts.trunk, *self._folder_heads()], self._view.opened

    def _folder_heads(self) -> Iterator[Position]:
        for folder in self._reader.all(Folder, project=self._project):
            head = self._reader.find(Checkpoint, folder.head)
            if head and folder.root != displaced_root(folder):
                yield Position(head.branch, key_of(head.seq))

    def _insert(self, branch: str, keys: list[int]) -> None:
        if keys:
            self.facts.by_branch[branch] = sorted(self.facts.by_branch.get(branch, []) + keys)
