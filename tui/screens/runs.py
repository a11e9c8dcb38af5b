"""A session's runs: what each did, and what it used."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from turntree.core.db.reader import Reader
from turntree.core.features.context.overview import Overview, overview
from turntree.core.features.context.resumption import resumption_prompt
from turntree.core.model.context import RunContext
from turntree.core.model.events import Event
from turntree.core.model.records import Session, short
from turntree.core.text import duration, one_line, plural

from ..jobs import off_thread
from ..look import app_of, glyphs, ink
from ..widgets.lines import BOLD, PLAIN, Line, LineList, Parts
from ..widgets.pager import Look, Pager
from ..widgets.run_report import RunReport, status_mark
from ..widgets.sessions import title_of
from .full import TwoPanes

RELOAD_SECONDS = 1


class RunList(LineList):
    """The runs, under a row for them all."""

    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self.runs: Sequence[RunContext] = ()
        self._on_move = on_move

    @property
    def selected(self) -> RunContext | None:
        return self.runs[self.cursor - 1] if self.cursor else None

    def moved(self) -> None:
        self._on_move()

    def row(self, index: int, width: int) -> Sequence[Line]:
        style = ink(self)
        if index == 0:
            return [([(f"{glyphs(self).bullet} ", style.faint), ("All runs", BOLD)], ())]
        run = self.runs[index - 1]
        mark, colour = status_mark(Look(style, glyphs(self), width), run.status)
        resumed = index > 1 and self.runs[index - 2].task_id == run.task_id
        left = [
            (f"{mark} ", colour),
            (f"{index:>{len(str(len(self.runs)))}} ", style.faint),
            ("resumed: " if resumed else "", style.muted),
            (one_line(run.request[:300]), PLAIN),
        ]
        took = "running" if run.duration is None else duration(run.duration)
        return [(left, [(f" {took}", style.faint)])]


class RunsScreen(TwoPanes):
    SCOPES = ("runs", "dialog")
    DEFAULT_CSS = "RunsScreen.-narrow #panes #list { max-height: 6; }"

    def __init__(
        self,
        reader: Reader,
        session: Session,
        run: str | None,
        listeners: list[Callable[[Event], None]],
    ) -> None:
        """It opens at `run`, and joins `listeners` while it is up."""
        self.runs = RunList(self._show)
        self.report: Pager[RunReport] = Pager()
        super().__init__("runs", self.runs, self.report)
        self._reader, self._session, self._first = reader, session, run
        self._listeners = listeners
        self._overview: Overview | None = None
        self._stale = self._reading_afresh = False

    def subject(self) -> Parts:
        session = self._session
        return [(f" {short(session.id)} ", ink(self).warning), (title_of(session), BOLD)]

    def delegates(self) -> Iterator[object]:
        yield self.report

    def on_mount(self) -> None:
        self._listeners.append(self._hear)
        self._stale = True
        self._reload()
        self.set_interval(RELOAD_SECONDS, self._reload)

    def on_unmount(self) -> None:
        self._listeners.remove(self._hear)

    def _hear(self, event: Event) -> None:
        self._stale |= event.session == self._session.id

    def _reload(self) -> None:
        if self._stale and not self._reading_afresh:
            self._stale, self._reading_afresh = False, True
            app_of(self).spawn(self, self._read)

    async def _read(self) -> None:
        try:
            found = await off_thread(overview, self._reader, self._session.id)
        finally:
            self._reading_afresh = False
        opening, self._overview = self._overview is None, found
        rows = {run.run_id: row for row, run in enumerate(found.runs, 1)}
        self.runs.runs = found.runs
        self.runs.set_rows(len(rows) + 1, rows.get(self._first or "", 0) if opening else None)
        self._show(keep_place=not opening)

    def _show(self, keep_place: bool = False) -> None:
        found = self._overview
        if found is None:
            return
        run = self.runs.selected
        title = f"Run {self.runs.cursor}" if run else "All runs"
        self.entitle(plural(len(found.runs), "run"), title)
        if found.runs:
            self.report.load(partial(RunReport, found, run), keep_place=keep_place)
        else:
            self.report.show_message("This session has had no runs.")

    def action_read(self) -> None:
        self.set_focus(self.report)

    def on_line_list_chosen(self) -> None:
        self.action_read()

    def why_not_copy_prompt(self) -> str | None:
        return None if self.runs.runs else "This session has had no runs."

    async def action_copy_prompt(self) -> None:
        prompt = await off_thread(resumption_prompt, self._reader, self._session.id)
        app_of(self).copy(prompt, "the resumption prompt")
