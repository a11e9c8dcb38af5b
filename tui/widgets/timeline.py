"""The timeline: one row for each checkpoint, beside the branch graph."""

from collections.abc import Callable, Sequence

from rich.style import Style

from turntree.core.api.browsing import Listing, Turn
from turntree.core.model.records import Checkpoint, Kind
from turntree.core.model.remarks import Remark, remarks, remarks_on
from turntree.core.model.reports import WorkingFiles
from turntree.core.text import one_line, plural

from ..base import formats
from ..base.app import app_of, glyphs, ink
from .lines import BOLD, PLAIN, Line, LineList, Part, Parts, shorten, width_of
from .remarks import in_a_row

LONGEST_LABEL = 300
LONGEST_TAG = 18
ROOM_FOR_TIMES = 52
SHORTEST_LABEL = 14
ITALIC = Style(italic=True)


class Timeline(LineList):
    def __init__(self, listing: Listing) -> None:
        super().__init__(id="timeline")
        self.listing = listing
        self.working: WorkingFiles | None = None
        self.mark: Checkpoint | None = None
        self.taggers: list[Callable[[Checkpoint], Part | None]] = []
        """Functions with which other features add marks to rows."""

    @property
    def selected(self) -> Checkpoint | None:
        """The selected checkpoint. None on the row of unsaved changes, or with no rows."""
        return self.listing.at(self.cursor) if self.cursor < len(self.listing) else None

    @property
    def on_working_row(self) -> bool:
        return self.cursor == len(self.listing) < self.count

    @property
    def working_remarks(self) -> Sequence[Remark]:
        return remarks(self.working.losses, self.working.git_events) if self.working else ()

    def show(self, listing: Listing, cursor: int | None = None) -> None:
        self.listing = listing
        changed = bool(self.working and listing.holds(listing.head))
        self.set_rows(len(listing) + changed, cursor)

    def filters(self) -> list[str]:
        path, kind = self.listing.view.path, self.listing.view.kind
        return [f"file: {one_line(path)}"] * bool(path) + [f"kind: {kind}"] * bool(kind)

    def placeholder(self) -> Sequence[Parts]:
        muted, key = ink(self).muted, app_of(self).keymap.key
        if self.listing.view.filtered:
            return [
                [(f" Nothing matches. Press {key('timeline.clear')} to see everything.", muted)]
            ]
        if self.listing.head:
            return [[(" This session has no checkpoints yet.", muted)]]
        ways = (
            ("turntree claude", "run your agent, recorded"),
            ("turntree setup", "record plain `claude` too"),
            ("turntree demo", "try a sample project"),
        )
        return [
            [],
            [("  Nothing has been recorded here yet.", BOLD)],
            [],
            [("  In another terminal, in this folder:", muted)],
            [],
            *([(f"    {command:<17}", ink(self).key), (why, PLAIN)] for command, why in ways),
            [],
            [("  Each step will appear here as it happens.", muted)],
            [(f"  Or press {key('history.checkpoint')} to take a checkpoint now,", muted)],
            [(f"  or {key('app.palette')} to pull or import sessions.", muted)],
        ]

    def row(self, index: int, width: int) -> Sequence[Line]:
        lanes = max(2, width // 10)
        if index == len(self.listing):
            return [self._working_row(lanes, width)]
        checkpoint = self.listing.at(index)
        if checkpoint is None:
            return [([("deleted", ink(self).faint)], ())]
        turn = self.listing.turn(checkpoint)
        counted = turn if turn and self.listing.view.folds(checkpoint.run) else checkpoint
        right = [*self._tags(checkpoint), *self._counts(counted)]
        if width >= ROOM_FOR_TIMES:
            right.append((f" {formats.clock(checkpoint.created_at):>6}", ink(self).faint))
        graph, label = self._graph(checkpoint, lanes), self._label(checkpoint, turn)
        if found := _remarks(checkpoint, counted):
            room = width - width_of((*graph, *right))
            label_leads = checkpoint.kind is Kind.PROMPT or counted is turn
            label = self._remarked(label, found, room, label_leads=label_leads)
        return [([*graph, *label], right)]

    def _remarked(
        self, label: Parts, found: Sequence[Remark], room: int, *, label_leads: bool
    ) -> list[Part]:
        """A label that leads keeps its first words. Others have only the room that is left."""
        style, glyph = ink(self), glyphs(self)
        if label_leads:
            kept = min(width_of(label), max(SHORTEST_LABEL, room // 4), room // 2)
            remark = in_a_row(found, room - kept - 1, style, glyph)
            label = shorten(label, room - width_of([remark]) - 1, glyph.ellipsis)
            return [*label, (" ", PLAIN), remark]
        remark = in_a_row(found, room, style, glyph)
        if room - width_of([remark]) < SHORTEST_LABEL:
            return [remark]
        words = "".join(text for text, _ in label).strip()
        return [remark, (f" {glyph.separator} {words}", style.muted)]

    def _working_row(self, lanes: int, width: int) -> Line:
        indent = "  " * min(self.listing.graph.lanes, lanes)
        count, style = self.working.changed if self.working else 0, ink(self).warning + ITALIC
        words = f"{plural(count, 'file')} changed, " * bool(count) + "not in a checkpoint yet"
        label = [(words, style)]
        if found := self.working_remarks:
            label = self._remarked(label, found, width - len(indent), label_leads=bool(count))
        return [(f"+{indent[1:]}", style), *label], ()

    def _graph(self, checkpoint: Checkpoint, lanes: int) -> list[Part]:
        drawn = glyphs(self).graph
        head = self.listing.head
        current = head is not None and head.id == checkpoint.id
        node = drawn.current if current else drawn.nodes[checkpoint.kind]
        cells = self.listing.graph.row(checkpoint.seq, checkpoint.branch, node, drawn, lanes)
        return [
            (text, BOLD + ink(self).warning if text == drawn.current else self._colour(colour))
            for text, colour in cells
        ]

    def _colour(self, number: int) -> Style:
        lanes = ink(self).lanes
        return lanes[number % len(lanes)]

    def _label(self, checkpoint: Checkpoint, turn: Turn | None) -> list[Part]:
        style, glyph = ink(self), glyphs(self)
        label = one_line((turn.prompt if turn else checkpoint.label)[:LONGEST_LABEL])
        if turn and self.listing.view.folds(checkpoint.run):
            return [(f"{glyph.folded} ", style.muted), (label, BOLD)]
        match checkpoint.kind:
            case Kind.PROMPT:
                return [(f"{glyph.prompt} ", style.accent), (label, BOLD)]
            case Kind.STEP:
                tool, space, subject = label.partition(" ")
                danger = style.removed if checkpoint.files_deleted else None
                return [(f"  {tool}", danger or style.info), (space + subject, danger or PLAIN)]
            case Kind.TURN:
                outcome = _first_line(turn.outcome) if turn else ""
                return [(f"  {outcome or f'End of turn: {label}'}", style.muted + ITALIC)]
            case Kind.SAFETY if not checkpoint.files_changed:
                return [(label or "safety checkpoint", style.faint)]
            case Kind.TIMER:
                return [(f"  {label or 'timer'}", style.muted)]
        return [(label or f"{checkpoint.kind} checkpoint", PLAIN)]

    def _tags(self, checkpoint: Checkpoint) -> list[Part]:
        style, glyph, spans = ink(self), glyphs(self), self.listing.graph.spans
        span = spans.get(checkpoint.branch)
        tip = span is not None and span.last == checkpoint.seq and len(spans) > 1
        marked = self.mark is not None and self.mark.id == checkpoint.id
        tags = [
            *(tagger(checkpoint) for tagger in self.taggers),
            (f"{glyph.marked} marked", style.warning + BOLD) if marked else None,
            (f"{glyph.warning} gap", style.warning) if checkpoint.gap else None,
            ("inexact", style.warning) if checkpoint.inexact else None,
            ("compacted", style.keyword) if checkpoint.compacted else None,
            (glyph.pinned, style.warning) if checkpoint.pinned else None,
            (f"[{one_line(checkpoint.name)}]", style.warning) if checkpoint.name else None,
            (one_line(span.branch), self._colour(span.colour) + BOLD) if span and tip else None,
        ]
        return [
            part
            for tag in filter(None, tags)
            for part in ((" ", PLAIN), *shorten([tag], LONGEST_TAG, glyph.ellipsis))
        ]

    def _counts(self, of: Checkpoint | Turn) -> list[Part]:
        style = ink(self)
        if isinstance(of, Checkpoint) and formats.is_baseline(of):
            return [(" baseline", style.muted)]
        counts = [
            (f" {glyphs(self).failed}", of.files_deleted, style.error),
            (" +", of.lines_added, style.added),
            (" -", of.lines_removed, style.removed),
        ]
        parts = [(f"{sign}{count}", colour) for sign, count, colour in counts if count]
        if not parts and isinstance(of, Checkpoint) and of.files_changed:
            return [(f" {plural(of.files_changed, 'file')}", style.muted)]
        return parts


def _remarks(checkpoint: Checkpoint, counted: Checkpoint | Turn) -> Sequence[Remark]:
    """A folded turn's row has the remarks of every row that it stands for."""
    if isinstance(counted, Checkpoint):
        return remarks_on(checkpoint)
    return sorted((*counted.remarks, *counted.remarks_before), key=lambda each: -each.severity)


def _first_line(markdown: str) -> str:
    line = markdown[:LONGEST_LABEL].strip().partition("\n")[0]
    return one_line(line.replace("**", "").replace("`", "").lstrip("# "))
