"""The screen that lists a session's runs beside a report on the selected one."""

from collections.abc import Sequence
from functools import partial

from turntree.core.api import Project
from turntree.core.api.context import Overview, resumption_prompt, session_overview
from turntree.core.model.context import RunContext
from turntree.core.model.events import Event
from turntree.core.model.records import Session, short
from turntree.core.text import duration, one_line, plural

from ...base.app import app_of, glyphs, ink
from ...base.threads import off_thread
from ...widgets.full_screen import TwoPanes
from ...widgets.lines import BOLD, PLAIN, Line, LineList, Parts
from ...widgets.pager import Canvas, Pager
from ...widgets.sessions import title_of
from ..signals import Signal
from .report import RunReport, status_mark

RELOAD_SECONDS = 1


class RunList(LineList):
    """The list of runs, with a first row for the whole session."""

    runs: Sequence[RunContext] = ()

    @property
    def selected(self) -> RunContext | None:
        return self.runs[self.cursor - 1] if self.cursor else None

    def row(self, index: int, width: int) -> Sequence[Line]:
        style = ink(self)
        if index == 0:
            return [([(f"{glyphs(self).bullet} ", style.faint), ("All runs", BOLD)], ())]
        run = self.runs[index - 1]
        mark, colour = status_mark(Canvas(style, glyphs(self), width), run.status)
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
        self, project: Project, session: Session, run: str | None, events: Signal[[Event]]
    ) -> None:
        """`run` is the run to select at first."""
        self.runs = RunList()
        self.runs.moved = self._show
        self.report: Pager[RunReport] = Pager()
        self.delegates = [self.report]
        super().__init__("runs", self.runs, self.report)
        self._project, self._session, self._first, self._events = project, session, run, events
        self._overview: Overview | None = None
        self._stale = self._reloading = False

    def subject(self) -> Parts:
        session = self._session
        return [(f" {short(session.id)} ", ink(self).warning), (title_of(session), BOLD)]

    def on_mount(self) -> None:
        self._events.connect(self._on_event)
        self._stale = True
        self._reload()
        self.set_interval(RELOAD_SECONDS, self._reload)

    def on_unmount(self) -> None:
        self._events.disconnect(self._on_event)

    def _on_event(self, event: Event) -> None:
        self._stale |= event.session == self._session.id

    def _reload(self) -> None:
        if self._stale and not self._reloading:
            self._stale, self._reloading = False, True
            app_of(self).spawn(self, self._read)

    async def _read(self) -> None:
        try:
            found = await off_thread(session_overview, self._project, self._session.id)
        finally:
            self._reloading = False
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
        self.set_titles(plural(len(found.runs), "run"), title)
        if found.runs:
            self.report.load(partial(RunReport, found, run), keep_place=keep_place)
        else:
            self.report.show_message("This session has had no runs.")

    def action_read(self) -> None:
        self.set_focus(self.report)

    on_line_list_chosen = action_read

    def why_not_copy_prompt(self) -> str | None:
        return None if self.runs.runs else "This session has had no runs."

    async def action_copy_prompt(self) -> None:
        prompt = await off_thread(resumption_prompt, self._project, self._session.id)
        app_of(self).copy(prompt, "the resumption prompt")
