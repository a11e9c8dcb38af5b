"""Who changed a file: its blame and its versions. Each opens the other."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partialmethod

from rich.cells import set_cell_size
from rich.segment import Segment
from textual.containers import Vertical

from turntree.core.api import Checkpoint, Project, history
from turntree.core.model.blame import BlamedLine, Origin, Revision
from turntree.core.model.credit import who_changed, who_wrote, why_changed, why_written
from turntree.core.model.errors import TurntreeError
from turntree.core.model.records import Status, short
from turntree.core.model.reports import Extent, ShownDiff, Transfer
from turntree.core.text import legible_name, one_line, plural

from ...base import formats
from ...base.actions import Scoped
from ...base.app import app_of, ink
from ...base.threads import off_thread
from ...widgets.bars import Caption
from ...widgets.file_view import FileText
from ...widgets.full_screen import FullScreen, TwoPanes
from ...widgets.keybar import KeyBar
from ...widgets.lines import BOLD, PLAIN, Line, LineList, Parts, joined
from ...widgets.pager import Canvas, Pager
from ...widgets.pager.spans import shorten
from ..revert.reading import Verb, name_of_part, narrowed, part_read
from ..viewer.diff import DiffPane

GoTo = Callable[[str, Transfer | None], Awaitable[None]]
"""Selects a checkpoint in the timeline and previews any revert or pick."""


class BlamedFile(FileText):
    def __init__(self, path: str, lines: list[BlamedLine]) -> None:
        super().__init__(path, [line.text.encode(errors="surrogateescape") for line in lines])
        self.blamed = lines
        steps = dict.fromkeys(line.checkpoint for line in lines if line.origin is Origin.AGENT)
        self._lanes = {step: lane for lane, step in enumerate(steps)}

    def margin(self, canvas: Canvas, index: int, first_row: bool) -> list[Segment]:
        """The blame margin: the author once for each run of lines, and a bar beside the run."""
        line, ink = self.blamed[index], canvas.ink
        above = self.blamed[index - 1] if index else None
        same = above and (above.checkpoint, above.origin) == (line.checkpoint, line.origin)
        if line.origin is Origin.AGENT:
            colour = ink.lanes[self._lanes[line.checkpoint] % len(ink.lanes)]
            name, words = short(line.checkpoint or ""), one_line(why_written(line)[:200])
        else:
            colour = ink.faint if line.origin is Origin.BEFORE else ink.warning
            name, words = who_wrote(line), one_line(why_written(line)[:200])
        if same or not first_row:
            name = words = ""
        width = min(max(canvas.width - 72, 0), 34)
        words = shorten(words, width - 1, canvas.glyphs.ellipsis) if width > 8 else ""
        return [
            Segment(f"{name:<8}{'?' if name and line.uncertain else ' '}", colour),
            Segment(set_cell_size(words, width if width > 8 else 0), ink.muted),
            Segment(f"{canvas.glyphs.vertical} ", colour),
        ]


class BlameScreen(FullScreen):
    SCOPES = ("trace", "blame", "rework", "dialog")

    def __init__(
        self, project: Project, go_to: GoTo, at: Checkpoint | None, path: str, line: int | None
    ) -> None:
        """With no checkpoint, blame the file as it is now."""
        self.view: Pager[BlamedFile] = Pager()
        self._credit = Caption(self._credit_lines, id="credit")
        super().__init__("blame", Vertical(self.view, classes="pane"), self._credit)
        self.project, self._go_to, self.at, self.path = project, go_to, at, path
        self._line, self._ignore_whitespace = line or 1, False

    def subject(self) -> Parts:
        when = f"at {short(self.at.id)}" if self.at else "now"
        when += ", ignoring whitespace" * self._ignore_whitespace
        return [(f" {legible_name(self.path)} ", BOLD), (when, ink(self).muted)]

    def on_mount(self) -> None:
        self.set_focus(self.view)
        self.view.load(self._read)

    def _read(self) -> BlamedFile | str:
        lines = history.blame(self.project, self.path, self.at, self._ignore_whitespace)
        if not lines:
            return "An empty file."
        blamed = BlamedFile(self.path, lines)
        blamed.open_at(self._line)
        return blamed

    @property
    def line(self) -> BlamedLine | None:
        source, number = self.view.source, self.view.target
        return source.blamed[number - 1] if source and isinstance(number, int) else None

    def on_viewport_moved(self) -> None:
        self._credit.redraw()

    def _credit_lines(self) -> Sequence[Line]:
        if (line := self.line) is None:
            return []
        style = ink(self)
        facts = [
            (short(line.checkpoint or ""), style.warning),
            (who_wrote(line), style.accent),
            ("someone else may have written it" * line.uncertain, style.warning),
            (formats.moment(line.created_at) if line.created_at else "", style.muted),
            (one_line((line.step or "")[:400]) if line.prompt else "", PLAIN),
        ]
        why = one_line(why_written(line)[:400])
        said = [(" You said: ", style.muted), (why, BOLD)] if line.prompt else [(f" {why}", PLAIN)]
        return [([(" ", PLAIN), *joined(self, facts)], ()), (said, ())]

    def why_not_moment(self) -> str | None:
        line = self.line
        return f"This line is {why_written(line)}." if line and not line.checkpoint else None

    def why_not_revert(self) -> str | None:
        outside = self.line and self.line.origin in (Origin.OUTSIDE, Origin.GIT)
        return "No step wrote this line." if outside else self.why_not_moment()

    async def action_moment(self, revert: bool = False) -> None:
        await self.view.ready()
        if self.line and (step := self.line.checkpoint):
            await self._go_to(step, Transfer("revert", step, Extent.STEP) if revert else None)

    action_revert = partialmethod(action_moment, revert=True)

    def footer_revert(self) -> str:
        return "revert step"

    async def action_whitespace(self) -> None:
        await self.view.ready()
        self._line = self.line.line if self.line else self._line
        self._ignore_whitespace = not self._ignore_whitespace
        self.query(Caption).first().redraw()
        self.view.load(self._read)

    async def action_file_history(self) -> None:
        await self.app.push_screen(FileHistoryScreen(self.project, self._go_to, self.at, self.path))


class Revisions(LineList):
    ROW_HEIGHT = 2
    revisions: Sequence[Revision] = ()

    @property
    def selected(self) -> Revision | None:
        return self.revisions[self.cursor] if self.revisions else None

    def row(self, index: int, width: int) -> Sequence[Line]:
        revision, style = self.revisions[index], ink(self)
        colours = {
            Status.ADDED: style.added,
            Status.REMOVED: style.error,
            Status.RENAMED: style.info,
        }
        left = [
            (f"{short(revision.checkpoint)} ", style.warning),
            (f"{revision.status} ", colours.get(revision.status, PLAIN)),
            (who_changed(revision), style.accent),
        ]
        why = [(f"  {one_line(why_changed(revision)[:200])}", style.muted)]
        return [(left, [(formats.clock(revision.created_at), style.faint)]), (why, ())]


class FileHistoryScreen(TwoPanes):
    SCOPES = ("trace", "dialog")

    def __init__(self, project: Project, go_to: GoTo, at: Checkpoint | None, path: str) -> None:
        self.diff = DiffPane(project)
        self.changes = Revisions()
        self.changes.moved = self._show_change
        self.delegates = [self.diff]
        super().__init__("history", self.changes, self.diff)
        self.project, self._go_to, self.at, self.path = project, go_to, at, path

    def subject(self) -> Parts:
        return [(f" {legible_name(self.path)}", BOLD)]

    def on_mount(self) -> None:
        self.set_titles("Changes", "Diff")
        app_of(self).spawn(self, self._load)

    def _read(self) -> list[Revision]:
        """The file's versions, with later ones too if the checkpoint is on the current branch."""
        head = self.project.current()
        behind = self.at and head and history.is_ancestor(self.project, self.at, head)
        return history.file_history(self.project, self.path, None if behind else self.at)

    async def _load(self) -> None:
        try:
            found = await off_thread(self._read)
        except TurntreeError as error:
            self.diff.show_message(error.message)
            return
        self.diff.show_message("" if found else "It has not changed since recording began.")
        self.set_titles(plural(len(found), "change"), "Diff")
        self.changes.revisions = found[::-1]
        later = sum(revision.seq > self.at.seq for revision in found) if self.at else 0
        self.changes.set_rows(len(found), len(found) - later - 1)
        self._show_change()

    def _show_change(self) -> None:
        if revision := self.changes.selected:
            self.diff.show(revision.previous, revision.snapshot, only=[revision.path])

    def why_not_moment(self) -> str | None:
        return None if self.changes.selected else "No change is selected."

    def why_not_blame(self) -> str | None:
        selected = self.changes.selected
        if selected and selected.status in (Status.REMOVED, Status.SKIPPED):
            return f"It was {selected.status} here. Choose an earlier change."
        return self.why_not_moment()

    async def action_moment(self) -> None:
        if revision := self.changes.selected:
            await self._go_to(revision.checkpoint, None)

    @property
    def overriding(self) -> list[Scoped]:
        return [Scoped("rework", [self])]

    def on_viewport_moved(self) -> None:
        self.query_one(KeyBar).show_change(self.footer_revert())

    def footer_revert(self) -> str:
        return f"revert {'hunk' if name_of_part(self.diff) == 'hunk' else 'change'}"

    def why_not_revert(self) -> str | None:
        revision = self.changes.selected
        is_lost = revision and not (revision.previous and revision.snapshot)
        return "One of its two versions is not stored." if is_lost else self.why_not_moment()

    why_not_pick = why_not_revert

    async def _preview(self, verb: Verb) -> None:
        part, revision = await part_read(self.diff), self.changes.selected
        assert revision and revision.previous and revision.snapshot
        id = revision.checkpoint
        shown = ShownDiff(revision.previous, revision.snapshot, f"checkpoint {short(id)}")
        request = Transfer(verb, id, Extent.STEP, (revision.path,), shown=shown)
        await self._go_to(id, narrowed(request, shown, self.diff, part) if part else request)

    action_revert = partialmethod(_preview, "revert")
    action_pick = partialmethod(_preview, "pick")

    async def action_blame(self) -> None:
        if revision := self.changes.selected:
            at = self.project.load(revision.checkpoint)
            blame = BlameScreen(self.project, self._go_to, at, revision.path, self.diff.line)
            await self.app.push_screen(blame)
