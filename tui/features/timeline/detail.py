"""Keeping the diff and the conversation in step with the timeline."""

from collections.abc import Iterator, Sequence
from functools import partial, partialmethod
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from textual.containers import Vertical
from textual.timer import Timer

from turntree.core.api import Event
from turntree.core.api.timeline import operations
from turntree.core.model.events import ConversationGrew
from turntree.core.model.records import Checkpoint, Kind, short
from turntree.core.model.remarks import Remark, Severity, remarks_on
from turntree.core.model.timeline_rows import Row, RowKind
from turntree.core.text import one_line, some

from ...base import formats
from ...base.app import glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Caption
from ...widgets.lines import BOLD, Line, joined
from ..controller import Controller, Services

if TYPE_CHECKING:
    from ..viewer.conversation import ConversationPane
    from ..viewer.diff import DiffPane

# Longer than the key repeat interval, so that nothing is loaded while a key is held.
SETTLE_SECONDS = 0.06

BASELINE = "The baseline: the project as it was when recording began. Press {} to browse its files."
NOTHING_UNSAVED = "Nothing was unsaved: these files were already in a checkpoint."
TITLES = {
    RowKind.OUTSIDE: "changed outside the agent",
    RowKind.MID_TURN: "changed outside the agent",
    RowKind.BRANCH: "the whole branch",
    RowKind.REJECTIONS: "all of them",
}
WAY_BACK = "Press {revert} to take back this {what} alone, and keep all that came later."
WAY_BACK_BY_RESTORE = "To get it back, select a checkpoint from before it and press {restore}."


class Comparison(NamedTuple):
    old: str | None
    new: str | None
    title: str
    if_equal: str = "No files changed."
    imported: Checkpoint | None = None
    remarks: Sequence[Remark] = ()
    revertible: str = ""
    """What a revert would take back, such as `step`. Empty if that is not what is shown."""
    only: tuple[str, ...] = ()
    """The paths to show, if not all."""


class DetailController(Controller):
    SCOPES = ("detail",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._caption = Caption(self._caption_lines, id="caption")
        self.diff_frame = Vertical(self._caption, id="diff-pane", classes="pane")
        self.conversation_frame = Vertical(id="conversation-pane", classes="pane")
        self.diff: DiffPane | None = None
        self.conversation: ConversationPane | None = None
        self._timer: Timer | None = None
        self._compared: Comparison | None = None
        self._conversation_at: Checkpoint | None = None
        self.signals.selection_changed.connect(self._follow_cursor)
        self.signals.event.connect(self._on_event)

    @property
    def settled(self) -> bool:
        return self.conversation is not None and self._timer is None

    async def mount_panes(self) -> None:
        """The panes are slow to import, so they arrive after the timeline has been painted."""
        module = await off_thread(import_module, "..viewer.diff", __package__)
        diff: DiffPane = module.DiffPane(self.project)
        await self.diff_frame.mount(diff)
        self.diff = diff
        self._show()
        module = await off_thread(import_module, "..viewer.conversation", __package__)
        conversation: ConversationPane = module.ConversationPane(self.project)
        await self.conversation_frame.mount(conversation)
        self.conversation = conversation
        self._show()
        self.signals.redraw.emit()
        # Preload pygit2, so that the first row with changes does not wait for the import.
        self.work.spawn(partial(off_thread, self._import_diff_modules))

    def _import_diff_modules(self) -> None:
        import_module("turntree.tui.widgets.diff.source")
        import_module("turntree.core.api.files").private_paths(self.project)

    def _follow_cursor(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.work.set_timer(SETTLE_SECONDS, self._show)

    def catch_up(self) -> None:
        """Start loading the selected row now, so that keys typed ahead wait for it."""
        if self._timer:
            self._timer.stop()
            self._show()

    async def loaded_diff(self) -> "DiffPane | None":
        """Wait until the diff pane shows the selected row, and return the pane."""
        self._show()
        if self.diff:
            self.signals.show_conversation.emit(False)
            await self.diff.ready(hidden_too=True)
        return self.diff

    def _on_event(self, event: Event) -> None:
        at, head = self._conversation_at, self.timeline.listing.head
        if isinstance(event, ConversationGrew) and at and (at.anchor or at == head):
            self._conversation_at = None

    def _show(self) -> None:
        self._timer = None
        with self.app.reporting():
            self._caption.redraw()
            comparison, timeline = self.comparison(), self.timeline
            if self.diff and comparison != self._compared:
                self._compared = comparison
                self._show_diff(self.diff, comparison)
            checkpoint = timeline.listing.head if timeline.on_working_row else timeline.selected
            if self.conversation and checkpoint and checkpoint != self._conversation_at:
                self._conversation_at = checkpoint
                self.conversation.show(checkpoint)

    def _show_diff(self, diff: "DiffPane", comparison: Comparison) -> None:
        from ...widgets.diff.preface import Preface

        if comparison.imported:
            diff.show_recorded(comparison.imported)
        elif comparison.remarks:
            preface = Preface(tuple(comparison.remarks), self._way_back(comparison))
            diff.show(comparison.old, comparison.new, only=comparison.only, preface=preface)
        elif comparison.old == comparison.new:
            diff.show_message(comparison.if_equal)
        else:
            diff.show(comparison.old, comparison.new, only=comparison.only)

    def _way_back(self, comparison: Comparison) -> str:
        if not any(each.severity is Severity.DESTRUCTIVE for each in comparison.remarks):
            return ""
        key, what = self.app.keymap.key, comparison.revertible
        if what:
            return WAY_BACK.format(revert=key("rework.revert"), what=what)
        return WAY_BACK_BY_RESTORE.format(restore=key("history.restore"))

    def comparison(self) -> Comparison:
        timeline, between = self.timeline, self.timeline.listing.remarks_between
        checkpoint, mark, head = timeline.selected, timeline.mark, timeline.listing.head
        if timeline.on_working_row and timeline.working and (since := mark or head):
            title = f"since {short(since.id)}"
            every = *timeline.working_remarks, *between(since, head or since)
            return Comparison(since.snapshot, timeline.working.snapshot, title, remarks=every)
        if (row := timeline.selected_row) is None:
            return Comparison(None, None, "", "Each checkpoint's changes will show here.")
        if checkpoint is None:
            return self._of_row(row)
        if checkpoint.snapshot is None:
            if remarks_on(checkpoint):  # thinning has dropped its files
                return Comparison(None, None, "", remarks=remarks_on(checkpoint))
            return Comparison(None, None, "", imported=checkpoint)
        if mark:
            title = f"{short(mark.id)} {glyphs(self.app).arrow} {short(checkpoint.id)}"
            same = "Marked. Move to another checkpoint to compare the two."
            equal = same if mark.id == checkpoint.id else "The recorded files are the same in both."
            remarks = between(mark, checkpoint)
            return Comparison(mark.snapshot, checkpoint.snapshot, title, equal, remarks=remarks)
        return self._of_row(row)

    def _of_row(self, row: Row) -> Comparison:
        checkpoint = row.checkpoint
        if (turn := row.turn) and turn.start:
            own = self.timeline.listing.own_paths(turn)
            is_own = any(each.severity is Severity.DESTRUCTIVE for each in turn.remarks)
            title = "the whole turn" if turn.last.kind is Kind.TURN else "the turn so far"
            whole = Comparison(row.new if own == () else row.old, row.new, title, only=own or ())
            return whole._replace(remarks=turn.remarks, revertible="turn" * is_own)
        if row.is_checkpoints_own and formats.is_baseline(checkpoint):
            browse = self.app.keymap.key("checkpoint.browse")
            return Comparison(None, None, "", BASELINE.format(browse))
        unchanged, revertible = "No files changed.", "change" * (row.kind is RowKind.OUTSIDE)
        if row.kind is RowKind.OPERATION:
            unchanged = self._own_change(checkpoint) or unchanged
        elif row.kind is RowKind.CHECKPOINT:
            unchanged = NOTHING_UNSAVED if checkpoint.kind is Kind.SAFETY else unchanged
            revertible = "step" * (checkpoint.kind is Kind.STEP)
        title = TITLES.get(row.kind, "")
        return Comparison(row.old, row.new, title, unchanged, None, row.remarks, revertible)

    def _own_change(self, checkpoint: Checkpoint) -> str | None:
        """Words for the checkpoint after a revert that changed only guarded files or git."""
        if checkpoint.kind is not Kind.MANUAL or checkpoint.base != checkpoint.snapshot:
            return None
        for each in operations(self.project):
            if (each.safety, each.summary) == (checkpoint.parent, checkpoint.label):
                changed = [f"guarded files: {some(each.guarded_paths)}"] * bool(each.guarded_paths)
                changed = ["git"] * bool(each.git_changes) + changed
                return f"This changed only {' and '.join(changed)}" if changed else None
        return None

    def _caption_lines(self) -> Sequence[Line]:
        style, timeline = ink(self.app), self.timeline
        comparison = self.comparison()
        titled = (comparison.old != comparison.new or comparison.remarks) and comparison.title
        title = [(f" {comparison.title} " if titled else "", style.accent)]
        if timeline.on_working_row:
            return [([(" The files as they are now", BOLD)], title)]
        if (row := timeline.selected_row) is None:
            return []
        checkpoint, words = row.checkpoint, one_line((row.words or row.checkpoint.label)[:400])
        if row.kind is RowKind.MID_TURN:
            return [([(f" {words}", BOLD)], title)]
        facts = [
            (f" {short(checkpoint.id)}", style.warning),
            (checkpoint.kind if row.kind is RowKind.CHECKPOINT else "", style.muted),
            (glyphs(self.app).branch.format(one_line(checkpoint.branch)), style.muted),
            (formats.moment(row.at), style.muted),
        ]
        cautions = [(caution, style.warning) for caution in _cautions(checkpoint)]
        label = (f" {words}", BOLD)
        if self._caption.size.height == 1 and row.remarks:  # its row may lack the label
            facts.insert(1, (label[0].strip(), BOLD))
        return [(joined(self.app, [facts[0], *cautions, *facts[1:]]), title), ([label], ())]

    def _scroll_diff(self, **distance: int) -> None:
        if self.diff:
            self.diff.scroll_by(**distance)

    action_diff_down = partialmethod(_scroll_diff, lines=1)
    action_diff_up = partialmethod(_scroll_diff, lines=-1)
    action_diff_page_down = partialmethod(_scroll_diff, pages=1)
    action_diff_page_up = partialmethod(_scroll_diff, pages=-1)


def _cautions(checkpoint: Checkpoint) -> Iterator[str]:
    if checkpoint.snapshot is None:
        yield "imported: no file checkpoint"
    if checkpoint.gap:
        yield f"steps are missing before this: {one_line(checkpoint.gap)}"
    if checkpoint.inexact:
        yield "the agent went on while this was read"
    if checkpoint.out_of_step:
        yield "the conversation remembers other files"
