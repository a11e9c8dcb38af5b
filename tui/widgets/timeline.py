"""The timeline: checkpoints, outside changes and restores, beside the branch graph."""

from collections.abc import Callable, Sequence

from rich.style import Style

from turntree.core.api.browsing import Listing
from turntree.core.model.branch_names import name_from_prompt
from turntree.core.model.records import Checkpoint, Kind
from turntree.core.model.remarks import Remark, Severity, remarks
from turntree.core.model.reports import WorkingFiles
from turntree.core.model.timeline_rows import Row, RowKind, Tally
from turntree.core.text import one_line, plural

from ..base import formats
from ..base.app import app_of, glyphs, ink
from .lines import BOLD, PLAIN, Line, LineList, Part, Parts, shorten, width_of
from .remarks import in_a_row

LONGEST_LABEL = 300
LONGEST_TAG = 18
LONGEST_BRANCH = 24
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
    def selected_row(self) -> Row | None:
        """None on the row of unsaved changes, or with no rows."""
        return self.listing.row(self.cursor) if self.cursor < len(self.listing) else None

    @property
    def selected(self) -> Checkpoint | None:
        """The checkpoint that the selected row stands for, if there is one."""
        row = self.selected_row
        return row.checkpoint if row and row.kind is not RowKind.MID_TURN else None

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
        row = self.listing.row(index)
        if row is None:
            return [([("deleted", ink(self).faint)], ())]
        right = [*self._tags(row), *self._counts(row)]
        if width >= ROOM_FOR_TIMES:
            right.append((f" {formats.clock(row.at):>6}", ink(self).faint))
        graph, label = (
            self._graph(row, index == self.listing.current, lanes),
            self._label(row, width),
        )
        # An operation's words have said what it did in git.
        if row.remarks and (
            row.kind is not RowKind.OPERATION or row.remarks[0].severity > Severity.NOTE
        ):
            room = width - width_of((*graph, *right))
            leads = self._is_folded_turn(row) or (
                row.kind is RowKind.OUTSIDE and row.old != row.new
            )
            label = self._remarked(label, row.remarks, room, label_leads=leads)
        return [([*graph, *label], right)]

    def _is_folded_turn(self, row: Row) -> bool:
        is_last = row.turn is not None and row.turn.last.id == row.checkpoint.id
        return is_last and self.listing.view.folds(row.checkpoint.run)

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

    def _graph(self, row: Row, is_current: bool, lanes: int) -> list[Part]:
        glyph, drawn = glyphs(self), glyphs(self).graph
        node = drawn.nodes[row.checkpoint.kind]
        if is_current:
            node = drawn.current
        elif row.fold:
            node = glyph.unfolded if row.fold.is_open else glyph.folded
        elif row.kind in (RowKind.OUTSIDE, RowKind.MID_TURN):
            node = glyph.outside
        cells = self.listing.graph.row(row.key, self.listing.line_of(row), node, drawn, lanes)
        return [
            (text, BOLD + ink(self).warning if text == drawn.current else self._colour(colour))
            for text, colour in cells
        ]

    def _colour(self, number: int) -> Style:
        lanes = ink(self).lanes
        return lanes[number % len(lanes)]

    def _label(self, row: Row, width: int) -> list[Part]:
        style, glyph, words = ink(self), glyphs(self), one_line(row.words[:LONGEST_LABEL])
        match row.kind:
            case RowKind.OUTSIDE | RowKind.MID_TURN:
                return [(words, style.warning)]
            case RowKind.MARKER | RowKind.OPERATION | RowKind.REJECTIONS:
                return [(f"{glyph.operation} {words}", style.muted)]
            case RowKind.BRANCH:
                return self._heading(row, words, width)
        return self._checkpoint_label(row)

    def _heading(self, row: Row, first: str, width: int) -> list[Part]:
        style, name = ink(self), row.checkpoint.branch
        colour = self._colour(self.listing.graph.spans[name].colour)
        size = plural(row.prompts, "prompt") if row.prompts else "no prompt"
        # A name that came from this prompt has said it already.
        said = name.startswith(name_from_prompt(row.words))
        hint = "" if said else f" {glyphs(self).separator} {first}"
        room = LONGEST_BRANCH if said else min(LONGEST_BRANCH, max(8, width // 5))
        return [
            self._branch(name, room, colour),
            (f" {size}", style.muted),
            (hint, style.faint),
        ]

    def _branch(self, name: str, width: int, style: Style) -> Part:
        glyph = glyphs(self)
        ((shown, _),) = shorten([(one_line(name), PLAIN)], width, glyph.ellipsis)
        return glyph.branch.format(shown), style

    def _checkpoint_label(self, row: Row) -> list[Part]:
        style, glyph, checkpoint, turn = ink(self), glyphs(self), row.checkpoint, row.turn
        if turn and self._is_folded_turn(row):
            return [
                (f"{glyph.folded} ", style.muted),
                (one_line(turn.prompt[:LONGEST_LABEL]), BOLD),
            ]
        label = one_line((row.words or checkpoint.label)[:LONGEST_LABEL])
        match checkpoint.kind:
            case Kind.PROMPT:
                return [(f"{glyph.prompt} ", style.accent), (label, BOLD)]
            case Kind.STEP:
                tool, space, subject = label.partition(" ")
                danger = style.removed if row.tally.files_deleted else None
                return [(f"  {tool}", danger or style.info), (space + subject, danger or PLAIN)]
            case Kind.TURN:
                outcome = _first_line(turn.outcome) if turn else ""
                return [(f"  {outcome or f'End of turn: {label}'}", style.muted + ITALIC)]
            case Kind.SAFETY:
                return [(label or "safety checkpoint", style.faint)]
            case Kind.TIMER:
                return [(f"  {label or 'timer'}", style.muted)]
        return [(label or f"{checkpoint.kind} checkpoint", PLAIN)]

    def _tags(self, row: Row) -> list[Part]:
        style, glyph, checkpoint = ink(self), glyphs(self), row.checkpoint
        tags: list[Part | None] = []
        is_marked = self.mark is not None and self.mark.id == checkpoint.id
        if is_marked and row.kind is not RowKind.MID_TURN:
            tags.append((f"{glyph.marked} marked", style.warning + BOLD))
        if row.is_checkpoints_own:
            tags = [
                *(tagger(checkpoint) for tagger in self.taggers),
                *tags,
                (f"{glyph.warning} gap", style.warning) if checkpoint.gap else None,
                ("inexact", style.warning) if checkpoint.inexact else None,
                ("compacted", style.keyword) if checkpoint.compacted else None,
                (glyph.pinned, style.warning) if checkpoint.pinned else None,
                (f"[{one_line(checkpoint.name)}]", style.warning) if checkpoint.name else None,
            ]
        parts = [
            part
            for tag in filter(None, tags)
            for part in ((" ", PLAIN), *shorten([tag], LONGEST_TAG, glyph.ellipsis))
        ]
        if name := self.listing.branch_ending_at(row):
            colour = self.listing.graph.spans[self.listing.line_of(row) or ""].colour
            parts += [(" ", PLAIN), self._branch(name, LONGEST_TAG - 2, self._colour(colour))]
        return parts

    def _counts(self, row: Row) -> list[Part]:
        style, tally = ink(self), row.tally
        if row.is_checkpoints_own and tally == Tally() and formats.is_baseline(row.checkpoint):
            return [(" baseline", style.muted)]
        counts = [
            (f" {glyphs(self).failed}", tally.files_deleted, style.error),
            (" +", tally.lines_added, style.added),
            (" -", tally.lines_removed, style.removed),
        ]
        parts = [(f"{sign}{count}", colour) for sign, count, colour in counts if count]
        if not parts and tally.files_changed:
            return [(f" {plural(tally.files_changed, 'file')}", style.muted)]
        return parts


def _first_line(markdown: str) -> str:
    line = markdown[:LONGEST_LABEL].strip().partition("\n")[0]
    return one_line(line.replace("**", "").replace("`", "").lstrip("# "))
