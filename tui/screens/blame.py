"""A file with the step, agent and prompt behind each of its lines."""

from collections.abc import Sequence

from rich.cells import set_cell_size
from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Vertical

from turntree.core.api import Checkpoint, Project, history
from turntree.core.model.credit import who_wrote, why_written
from turntree.core.model.records import short
from turntree.core.model.reports import BlamedLine, Origin
from turntree.core.text import legible_name, one_line

from .. import wording
from ..look import ink
from ..widgets.bars import Caption
from ..widgets.file_view import Listing
from ..widgets.lines import BOLD, PLAIN, Line, Parts, joined
from ..widgets.pager import Look, Pager
from ..widgets.pager.spans import shorten
from .full import FullScreen
from .moments import go_to_moment


class Blamed(Listing):
    def __init__(self, path: str, lines: list[BlamedLine]) -> None:
        super().__init__(path, [line.text.encode(errors="surrogateescape") for line in lines])
        self.blamed = lines
        steps = dict.fromkeys(line.checkpoint for line in lines if line.origin is Origin.AGENT)
        self._lanes = {step: lane for lane, step in enumerate(steps)}

    def margin(self, look: Look, index: int, first_row: bool) -> list[Segment]:
        """Each stretch of lines with one author is named once, and has a bar down its side."""
        line, ink = self.blamed[index], look.ink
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
        width = min(max(look.width - 72, 0), 34)
        words = shorten(words, width - 1, look.glyphs.ellipsis) if width > 8 else ""
        return [
            Segment(f"{name:<8}{'?' if name and line.uncertain else ' '}", colour),
            Segment(set_cell_size(words, width if width > 8 else 0), ink.muted),
            Segment(f"{look.glyphs.vertical} ", colour),
        ]


class BlameScreen(FullScreen):
    SCOPES = ("trace", "rework", "dialog")

    def __init__(
        self, project: Project, at: Checkpoint | None, path: str, line: int | None = None
    ) -> None:
        """With no checkpoint, it is of the file as it is now."""
        super().__init__("blame")
        self.project, self.at, self.path = project, at, path
        self.view: Pager[Blamed] = Pager()
        self._line = line or 1
        self._credit = Caption(self._credit_lines, id="credit")

    def subject(self) -> Parts:
        when = f"at {short(self.at.id)}" if self.at else "now"
        return [(f" {legible_name(self.path)} ", BOLD), (when, ink(self).muted)]

    def body(self) -> ComposeResult:
        yield Vertical(self.view, classes="pane")
        yield self._credit

    def on_mount(self) -> None:
        self.set_focus(self.view)
        self.view.load(self._read)

    def _read(self) -> Blamed | str:
        lines = history.blame(self.project, self.path, self.at)
        if not lines:
            return "An empty file."
        blamed = Blamed(self.path, lines)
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
            (wording.moment(line.created_at) if line.created_at else "", style.muted),
            (one_line((line.step or "")[:400]) if line.prompt else "", PLAIN),
        ]
        why = one_line(why_written(line)[:400])
        said = [(" You said: ", style.muted), (why, BOLD)] if line.prompt else [(f" {why}", PLAIN)]
        return [([(" ", PLAIN), *joined(self, facts)], ()), (said, ())]

    async def _checkpoint(self) -> str | None:
        await self.view.ready()
        return self.line.checkpoint if self.line else None

    def why_not_moment(self) -> str | None:
        line = self.line
        return f"This line is {why_written(line)}." if line and not line.checkpoint else None

    def why_not_revert(self) -> str | None:
        outside = self.line and self.line.origin is Origin.OUTSIDE
        return "No step wrote this line." if outside else self.why_not_moment()

    async def action_moment(self) -> None:
        if checkpoint := await self._checkpoint():
            await go_to_moment(self.app, checkpoint)

    async def action_revert(self) -> None:
        if checkpoint := await self._checkpoint():
            await go_to_moment(self.app, checkpoint, "revert")

    async def action_file_history(self) -> None:
        from .file_history import FileHistoryScreen

        await self.app.push_screen(FileHistoryScreen(self.project, self.at, self.path))
