"""The sessions pane: choosing, filtering and deleting sessions."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from turntree.core.api import AgentActivity, Project, timeline
from turntree.core.api.browsing import Listing, View, listing_of
from turntree.core.api.timeline import visited
from turntree.core.model.reports import SessionSummary
from turntree.core.text import one_line, plural

from ...base.app import background
from ...base.threads import off_thread
from ...widgets.sessions import title_of
from ..controller import Controller, Services


class SessionsController(Controller):
    SCOPES = ("sessions",)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._list = self.selection.session_list
        self._list.moved = self._moved
        self._all: Sequence[SessionSummary] = ()
        self._everywhere = False
        self._filter = ""
        self._chosen: str | None = None
        self.signals.refresh.connect(self.reload)
        self.signals.agents_changed.connect(self._follow_agents)
        self.signals.visit_session.connect(self._visit)
        self.signals.session_shown.connect(self._select)
        self.signals.back.connect(partial(self._set_filter, ""))

    @property
    def _session(self) -> SessionSummary:
        assert self._list.selected is not None
        return self._list.selected

    @background("sessions")
    async def reload(self) -> None:
        found = await off_thread(self.project.sessions, everywhere=self._everywhere)
        if found != self._all:
            self._all = found
            self._display()
        viewed = self.selection.view.session
        if viewed and not self.timeline.listing.session and all(s.id != viewed for s in found):
            self.selection.show(View())  # it has been deleted

    def _follow_agents(self) -> None:
        """Another project's agent, or one that was killed, causes no refresh."""
        shown = {(s.id, s.activity) for s in self._all if s.activity is not AgentActivity.CLOSED}
        here = self.timeline.listing.project
        listed = (a for a in self.services.agents.all if self._everywhere or a.project == here)
        if shown != {(each.session, each.activity) for each in listed}:
            self.reload()

    def _select(self, session: str | None) -> None:
        self._chosen = session
        self._display()

    def _display(self) -> None:
        matching = [s for s in self._all if not self._filter or self._list.matches(s, self._filter)]
        matching.sort(key=lambda s: (s.activity is not AgentActivity.WAITING, not s.pinned))
        self._list.show(matching, self._chosen)
        self.signals.redraw.emit()

    def filters(self) -> list[str]:
        notes = ["all projects" * self._everywhere, self._filter and f"/{one_line(self._filter)}"]
        return [note for note in notes if note]

    def _moved(self) -> None:
        session = self._list.selected
        self._chosen = session.id if session else None
        if session is None or self._is_here(session):
            self.selection.show(self.selection.view._replace(session=self._chosen))

    def _is_here(self, session: SessionSummary) -> bool:
        """Whether the session has worked in this project, wherever it began."""
        return session.project == self.timeline.listing.project or visited(self.project, session.id)

    def _is_elsewhere(self, session: SessionSummary) -> bool:
        elsewhere = session.root != str(self.project.root)
        return elsewhere and (Path(session.root).is_dir() or not self._is_here(session))

    @background("visit")
    async def _visit(self, id: str) -> None:
        session = await off_thread(self.project.session, id)
        if self._is_elsewhere(session):
            await self._open_elsewhere(session)
        else:
            self.selection.show(View(id))

    async def action_agent(self) -> None:
        await self.services.agents.open(self._session.id)

    def action_open(self) -> None:
        session = self._list.selected
        if session and self._is_elsewhere(session):
            self.work.spawn(partial(self._open_elsewhere, session), "visit")
            return
        if self.selection.view.session != (session and session.id):
            self._moved()
        self.signals.focus.emit("timeline")

    async def _open_elsewhere(self, session: SessionSummary) -> None:
        def read() -> tuple[Project, Listing]:
            from turntree.core.api.forks import opened  # pygit2 is slow to import

            project = opened(self.project, session.root)
            return project, listing_of(project, View(session.id))

        self.signals.open_project.emit(*await off_thread(read))

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self.signals.redraw.emit()
        self.reload()

    async def action_filter(self) -> None:
        from ...widgets.filter_box import FilterBox

        hint = "Any words of a row, or the start of an id"
        box = FilterBox("Filter sessions", self._set_filter, self._go_to_match, self._filter, hint)
        await self.app.push_screen(box)

    def _set_filter(self, words: str) -> None:
        if words != self._filter:
            self._filter = words
            self._display()

    def _go_to_match(self, words: str) -> None:
        self._set_filter(words)
        if words and self._list.selected is None:
            self._list.move_to(1)

    def action_clear(self) -> None:
        if self._filter:
            self._set_filter("")
        else:
            self.signals.back.emit()

    def needs_session(self) -> str | None:
        return None if self._list.selected else "No session is selected."

    why_not_rename = why_not_pin = why_not_delete = why_not_copy_id = why_not_agent = needs_session

    async def action_rename(self) -> None:
        rename = partial(self.work.change, timeline.rename_session, self._session.id)
        await self.ask("Rename this session", rename, self._session.title, "")

    def action_pin(self) -> None:
        self.work.change(timeline.pin_session, self._session.id, not self._session.pinned)

    def action_delete(self) -> None:
        self.work.spawn(partial(self._offer_to_delete, self._session), "delete")

    async def _offer_to_delete(self, session: SessionSummary) -> None:
        from turntree.core.api.cleanup import delete_session

        preview = await off_thread(delete_session, self.project, session.id, dry_run=True)
        if preview.blocked:
            self.app.tell(preview.blocked, warning=True)
            return
        count = plural(preview.checkpoints, "checkpoint")
        lines = [
            f"Delete '{title_of(session)}', with its {count} and its conversations?\n",
            *preview.warnings,
            "The project's files stay as they are. This cannot be undone.",
        ]
        delete = partial(self.work.change, delete_session, session.id)
        await self.confirm("Delete this session", "\n".join(lines), delete)

    def action_copy_id(self) -> None:
        self.app.copy(self._session.id, self._session.id)
