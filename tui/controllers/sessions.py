"""The sessions pane: choosing, filtering and tidying sessions."""

from collections.abc import Sequence
from functools import partial

from turntree.core.api import Project, timeline
from turntree.core.api.access import access
from turntree.core.db.listing import Listing, View
from turntree.core.model.reports import SessionSummary
from turntree.core.text import one_line, plural

from ..jobs import off_thread
from ..widgets.sessions import title_of
from .base import Controller


class Sessions(Controller):
    SCOPES = ("sessions",)
    _all: Sequence[SessionSummary] = ()
    _everywhere = False
    _filter = ""
    _chosen: str | None = None

    @property
    def _session(self) -> SessionSummary:
        session = self.screen.session_list.selected
        assert session is not None
        return session

    def reload(self) -> None:
        self.spawn(self._reload, "sessions")

    async def _reload(self) -> None:
        found = await off_thread(self.project.sessions, everywhere=self._everywhere)
        if found != self._all:
            self._all = found
            self._display()
        viewed = self.screen.navigation.view.session
        if self.screen.timeline.listing.session is None and viewed not in {
            None,
            *(s.id for s in found),
        }:
            self.screen.navigation.show(View())  # it has been deleted

    def select(self, session: str | None) -> None:
        self._chosen = session
        self._display()

    def _display(self) -> None:
        words = self._filter.lower().split()
        matching = [
            s
            for s in self._all
            if all(word in f"{title_of(s)} {s.agent} {s.state} {s.id}".lower() for word in words)
        ]
        self.screen.session_list.show(sorted(matching, key=lambda s: not s.pinned), self._chosen)
        self.screen.panes.retitle()

    def notes(self) -> list[str]:
        notes = ["all projects" * self._everywhere, self._filter and f"/{one_line(self._filter)}"]
        return [note for note in notes if note]

    def moved(self) -> None:
        session, navigation = self.screen.session_list.selected, self.screen.navigation
        self._chosen = session.id if session else None
        if session is None or session.project == navigation.listing.project:
            navigation.show(navigation.view._replace(session=self._chosen))

    def action_open(self) -> None:
        session = self.screen.session_list.selected
        if session and session.root != str(self.project.root):
            self.spawn(partial(self._open_elsewhere, session), "sessions")
            return
        if self.screen.navigation.view.session != (session and session.id):
            self.moved()
        self.screen.panes.action_timeline()

    async def _open_elsewhere(self, session: SessionSummary) -> None:
        def read() -> tuple[Project, Listing]:
            from turntree.core.api.forks import opened  # pygit2 is slow to import

            project = opened(self.project, session.root)
            return project, Listing(self.reader, access(project).folder, View(session.id))

        self.app.switch_screen(type(self.screen)(*await off_thread(read)))

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self.screen.panes.retitle()
        self.reload()

    async def action_filter(self) -> None:
        def apply(words: str) -> None:
            self._filter = words
            self._display()

        await self.ask("Filter sessions", apply, self._filter, "Title, agent, state or id")

    def needs_session(self) -> str | None:
        return None if self.screen.session_list.selected else "No session is selected."

    why_not_rename = why_not_pin = why_not_delete = why_not_copy_id = needs_session

    async def action_rename(self) -> None:
        rename = partial(self.change, timeline.rename_session, self._session.id)
        await self.ask("Rename this session", rename, self._session.title, "")

    def action_pin(self) -> None:
        self.change(timeline.pin_session, self._session.id, not self._session.pinned)

    def action_delete(self) -> None:
        self.spawn(partial(self._offer_to_delete, self._session), "delete")

    async def _offer_to_delete(self, session: SessionSummary) -> None:
        from turntree.core.api.cleanup import delete_session

        from ..screens.dialogs import Confirm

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
        delete = partial(self.change, delete_session, session.id)
        await self.app.push_screen(Confirm("Delete this session", "\n".join(lines), delete))

    def action_copy_id(self) -> None:
        self.app.copy(self._session.id, self._session.id)
