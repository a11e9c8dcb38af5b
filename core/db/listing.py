"""A view of the timeline as numbered rows. Only row numbers are held; records are paged in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import msgspec

from ..model.graph import Graph, Span
from ..model.guarded import Loss
from ..model.records import Checkpoint, Conversation, Folder, Kind, Role, Session
from ..model.remarks import Remark, remarks_on
from .checkpoints import REMARKED, lineage
from .conversations import messages_at
from .reader import Reader
from .sessions import agent_session

PAGE = 64
PAGES_KEPT = 64
IN_TURN = (Kind.PROMPT, Kind.STEP, Kind.TIMER, Kind.TURN)
_IN_TURN = f"kind IN {tuple(map(str, IN_TURN))}"
_LAST_OF_TURN = f"""(SELECT max(seq) FROM checkpoints
                     WHERE run = c.run AND folder = c.folder AND {_IN_TURN})"""
"""A turn that works in several folders folds to one row in each."""


class View(NamedTuple):
    session: str | None = None
    """None means the whole project."""
    path: str = ""
    """Show only checkpoints that changed or destroyed a path with this text or glob."""
    kind: Kind | None = None
    folded: bool = False
    toggled: frozenset[str] = frozenset()
    """The runs for which `folded` is inverted."""

    @property
    def filtered(self) -> bool:
        return bool(self.path or self.kind)

    def folds(self, run: str | None) -> bool:
        return run is not None and not self.filtered and self.folded != (run in self.toggled)


class Turn(NamedTuple):
    """A summary of a turn, up to one of its checkpoints."""

    prompt: str
    outcome: str
    """The turn's last reply or notice, if known."""
    start: str | None
    """The snapshot at the start of the turn."""
    losses: tuple[Loss, ...]
    remarks: tuple[Remark, ...]
    """What its steps destroyed, and did in git."""
    remarks_before: tuple[Remark, ...]
    """The same for what happened outside the agent, just before the prompt."""
    steps: int
    files_deleted: int
    lines_added: int
    lines_removed: int


class Listing:
    """A view's rows, oldest first, fixed when the listing is created."""

    def __init__(self, reader: Reader, folder: Folder | None, view: View) -> None:
        self._reader = reader
        self.view = view
        self.project = folder.project if folder else ""
        self.head = reader.find(Checkpoint, folder.head) if folder else None
        self.session = reader.find(Session, view.session)
        where, parameters = self._condition()
        sql = f"""SELECT branch, json_group_array(seq) FROM checkpoints c
                  WHERE {where} GROUP BY branch"""
        by_branch: dict[str, list[int]] = {
            branch: sorted(msgspec.json.decode(seqs))
            for branch, seqs in reader.rows(sql, *parameters)
        }
        self._seqs = sorted(chain.from_iterable(by_branch.values()))
        self.graph = Graph(self._spans(by_branch))
        self._page = lru_cache(PAGES_KEPT)(self._read_page)
        self.turn = lru_cache(PAGE * PAGES_KEPT)(self._summarise)
        self.remarks_between = lru_cache(PAGE)(self._remarks_between)

    def __len__(self) -> int:
        return len(self._seqs)

    def seq(self, index: int) -> int:
        return self._seqs[index]

    def at(self, index: int) -> Checkpoint | None:
        """The checkpoint in a row, or None if it has since been deleted."""
        return self._page(index // PAGE).get(self._seqs[index])

    def nearest(self, seq: int) -> int:
        """The row of this checkpoint, or else of the next one that is shown, or else the last."""
        return max(0, min(bisect_left(self._seqs, seq), len(self) - 1))

    def holds(self, checkpoint: Checkpoint | None) -> bool:
        seq = checkpoint.seq if checkpoint else None
        return seq is not None and bool(self) and self.seq(self.nearest(seq)) == seq

    def _condition(self) -> tuple[str, list[object]]:
        view = self.view
        terms: list[tuple[str, list[object]]] = [("project = ?", [self.project])]
        if view.session:
            carried = "conversation IN (SELECT id FROM conversations WHERE session = ?)"
            forks = """SELECT f.id FROM sessions s JOIN sessions f ON f.project = s.project
                       WHERE s.id = ?1 AND f.forked_from = ?1 AND f.folder != s.folder"""
            # A session may also have worked in other projects, whose branches are not these.
            shown = f"(session = ? OR {carried} OR session IN ({forks})) AND +project = ?"
            terms = [(shown, [view.session, view.session, self.project])]
        if view.kind:
            terms.append(("kind = ?", [view.kind]))
        if view.path:
            fits = "instr(lower(path), lower(?)) OR path GLOB ?"
            changed = f"id IN (SELECT checkpoint FROM changes WHERE {fits})"
            destroyed = f"""losses != '[]' AND EXISTS (SELECT 1 FROM (
                SELECT json_extract(value, '$.path') AS path FROM json_each(c.losses)
            ) WHERE {fits})"""
            terms.append((f"({changed} OR {destroyed})", [view.path] * 4))
        if not view.filtered and (view.folded or view.toggled):
            hidden = f"""run IS NOT NULL AND (run IN (SELECT value FROM json_each(?))) != ?
                AND {_IN_TURN} AND id != ? AND name IS NULL AND gap IS NULL
                AND NOT pinned AND NOT compacted AND seq < {_LAST_OF_TURN}"""
            head = self.head.id if self.head else ""
            terms.append((f"NOT ({hidden})", [list(view.toggled), view.folded, head]))
        return " AND ".join(term for term, _ in terms), [p for _, given in terms for p in given]

    def _spans(self, by_branch: dict[str, list[int]]) -> Iterator[Span]:
        """Each branch's span, forking from its nearest visible ancestor."""
        sql = """SELECT b.name, c.branch, c.seq FROM branches b
                 LEFT JOIN checkpoints c ON c.id = b.parent WHERE b.project = ? ORDER BY b.rowid"""
        forks = {name: (parent, seq) for name, parent, seq in self._reader.rows(sql, self.project)}
        colours = {name: number for number, name in enumerate(forks)}
        for branch, seqs in by_branch.items():
            span = Span(branch, seqs[0], seqs[-1], colour=colours.get(branch, 0))
            parent = branch
            for _ in forks:
                parent, seq = forks.get(parent, (None, None))
                if parent is None:
                    break
                if before := bisect_right(by_branch.get(parent, ()), seq):
                    span = span._replace(fork=by_branch[parent][before - 1], parent=parent)
                    break
            yield span

    def _read_page(self, page: int) -> dict[int, Checkpoint]:
        seqs = self._seqs[page * PAGE : (page + 1) * PAGE]
        found = self._reader.where(Checkpoint, "seq IN (SELECT value FROM json_each(?))", seqs)
        return {checkpoint.seq: checkpoint for checkpoint in found}

    def _remarks_between(self, one: Checkpoint, other: Checkpoint) -> tuple[Remark, ...]:
        """The remarks on the checkpoints that lead to only one of the two."""
        ends = lineage(self._reader, one), lineage(self._reader, other)
        where = f"project = ? AND branch = ? AND seq > ? AND seq <= ? AND {REMARKED}"
        found: list[Checkpoint] = []
        for branch in ends[0] | ends[1]:
            seqs = sorted(end.get(branch, -1) for end in ends)
            found += self._reader.where(Checkpoint, where, one.project, branch, *seqs)
        return tuple(remarks_on(*sorted(found, key=lambda each: each.seq)))

    def _summarise(self, checkpoint: Checkpoint) -> Turn | None:
        """The turn's summary, if this row ends a turn or is the only row of a folded turn."""
        run, reader = checkpoint.run, self._reader
        if run is None or checkpoint.kind not in IN_TURN:
            return None
        if checkpoint.kind is not Kind.TURN:
            last = f"SELECT {_LAST_OF_TURN} FROM checkpoints c WHERE seq = ?"
            if not self.view.folds(run) or reader.value(last, checkpoint.seq) != checkpoint.seq:
                return None
        here = "run = ? AND folder = ?"
        first = reader.first_where(Checkpoint, f"{here} ORDER BY seq", run, checkpoint.folder)
        first = first or checkpoint
        work = f"{here} AND seq <= ? AND kind != 'prompt' AND {_IN_TURN}"
        up_to = run, checkpoint.folder, checkpoint.seq
        sums = f"""SELECT total(kind = 'step'), total(files_deleted), total(lines_added),
            total(lines_removed) FROM checkpoints WHERE {work}"""
        remarked = reader.where(Checkpoint, f"{work} AND {REMARKED} ORDER BY seq", *up_to)
        prompted = first.kind is Kind.PROMPT
        latest = messages_at(reader, checkpoint, last=1) if checkpoint.position else []
        return Turn(
            first.label if prompted and checkpoint.kind is not Kind.TURN else checkpoint.label,
            latest[0].text if latest and latest[0].role in (Role.REPLY, Role.NOTICE) else "",
            first.snapshot if prompted else first.base,
            tuple(loss for each in remarked for loss in each.losses),
            tuple(remarks_on(*remarked)),
            tuple(remarks_on(first) if prompted else ()),
            *map(int, reader.rows(sums, *up_to)[0]),
        )


def session_showing(reader: Reader, checkpoint: Checkpoint) -> str | None:
    """The agent session whose view shows a checkpoint, or None if only the project view does."""
    if conversation := reader.find(Conversation, checkpoint.conversation):
        return conversation.session
    session = agent_session(reader, checkpoint.session)
    return session.id if session else None


def latest_listing(reader: Reader, folder: Folder | None) -> Listing:
    """The initial listing: the session that contains the current position."""
    head = reader.find(Checkpoint, folder.head) if folder else None
    return Listing(reader, folder, View(session_showing(reader, head) if head else None))
