"""The review: the files beside their diff, and the keys that work there."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from textual.widget import Widget

from turntree.core.text import one_line

from ...base.actions import Scoped
from ...base.app import glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Banner, Caption
from ...widgets.full_screen import TwoPanes
from ...widgets.keybar import KeyBar
from ...widgets.lines import BOLD, Line, Parts
from ...widgets.pager.spans import wrapped
from ...widgets.sessions import title_of
from ..controller import Services
from .arrivals import Arrivals
from .commenting import Commenting
from .deciding import Deciding
from .decisions import History
from .state import RowKind
from .summary import activity, asking, progress
from .view import ReviewView

MOST_WARNING_LINES = 4


@dataclass
class Memory:
    """What is kept from one opening of the review to the next."""

    history: History = field(default_factory=History)
    arrivals: Arrivals = field(default_factory=Arrivals)


class ReviewScreen(TwoPanes):
    SCOPES = ("dialog", "app")

    def __init__(
        self,
        services: Services,
        session: str | None,
        reading: asyncio.Lock,
        memory: Memory,
        returns: bool = False,
    ) -> None:
        self._returns = returns
        self.view = view = ReviewView(services, session, reading, memory.arrivals, self._redraw)
        super().__init__("review", view.files, view.pane)
        # Textual would add the others only after a first layout, and then lay out again.
        self.add_class("review", "-reading", *services.app.size_classes(), update=False)
        self._warnings = Banner()
        self._body += (self._warnings,)
        self.services, self.state, self.pane = services, view.state, view.pane
        self._history = memory.history
        self._history.resume(services.project)
        self.deciding = Deciding(view, self._history)
        self._commenting = Commenting(view, services.agents)
        self._session_title = self._title_of(session)
        self._shown: dict[str, object] = {}

    @property
    def overriding(self) -> Iterator[Scoped]:
        if self.view.position_now.comment and not self.pane.selecting:
            yield Scoped("comment", [self._commenting, self.deciding])
        yield Scoped("review", [self.deciding, self._commenting, self])
        yield Scoped("agents", [self.services.agents])
        if self._returns:
            yield Scoped("app", [self])

    def on_mount(self) -> None:
        self.set_titles("Files", "Changes")
        self.services.signals.agents_changed.connect(self._redraw)
        self.view.start()

    def first_focus(self) -> Widget:
        return self.pane

    def on_unmount(self) -> None:
        self.services.signals.agents_changed.disconnect(self._redraw)
        self.view.stop()

    def _title_of(self, session: str | None) -> str:
        return title_of(self.services.project.session(session)) if session else "all sessions"

    def subject(self) -> Parts:
        return [(f" {self._session_title}", BOLD)]

    def _top_line(self) -> Sequence[Line]:
        right = (
            *activity(self, self.view.active, self.services.agents.waiting),
            *progress(self, self.state, self.deciding.decided),
        )
        return [(super()._top_line()[0][0], right)]

    def _changed(self, name: str, value: object) -> bool:
        """Whether a part of the screen differs from when it was last drawn."""
        before, self._shown[name] = self._shown.get(name), value
        return before != value

    def _redraw(self) -> None:
        for caption in self.query_children(Caption):
            caption.redraw()
        shown = self.state.files.values()
        done = sum(not each.hunks for each in shown)
        if self._changed("files", title := f"Files {done:,}/{len(shown):,}" if shown else "Files"):
            self._list_frame.border_title = title
        if self._changed("warnings", self.view.warnings):
            self._warnings.show(self._warning_lines)

    def _warning_lines(self) -> Sequence[Line]:
        colour, sign = ink(self).warning, f" {glyphs(self).warning} "
        warnings = self.view.warnings
        width = self.app.size.width - 1
        lines = (wrapped((sign, colour), (one_line(each), colour), width) for each in warnings)
        return [line for each in lines for line in each][:MOST_WARNING_LINES]

    def on_viewport_moved(self) -> None:
        at = self.pane.position
        if not self.view.in_list:
            self.view.files.select(at.path)
        if self._changed("on a comment", bool(at.comment)):
            for footer in self.query_children(KeyBar):
                footer.redraw()
        if self._changed("selecting", self.pane.selecting):
            self._reading_frame.border_title = (
                "Selecting lines" if self.pane.selecting else "Changes"
            )

    async def action_select(self) -> None:
        at = await self.view.position()
        if self.pane.selecting or at.line:
            self.pane.toggle_selection()
        elif at.kind is RowKind.HUNK and (lines := self.pane.changed_lines()):
            self.pane.select_from(lines[0])
        else:
            self.view.refuse("Put the cursor on a line of the diff first.")

    async def action_open(self) -> None:
        at = await self.view.position()
        if self.view.in_list:
            await self.action_next_pane()
        elif at.kind is RowKind.FILE:
            await self.pane.action_fold()
        elif at.comment:
            await self._commenting.action_edit()
        elif at.hunk and at.hunk.checkpoints:
            from .dialogs import MomentScreen

            project = self.services.project
            checkpoint = await off_thread(project.load, at.hunk.checkpoints[-1])
            await self.app.push_screen(MomentScreen(project, checkpoint))

    async def action_session(self) -> None:
        at, session = await self.view.position(), None
        if self.state.session is None:
            hunks = [at.hunk] if at.hunk else self.state.files[at.path].hunks if at.path else ()
            if not (session := next((h.sessions[-1] for h in hunks if h.sessions), None)):
                self.view.refuse("Put the cursor on a hunk of the session that you want.")
                return
        await self.view.queue.shown()
        self._session_title = self._title_of(session)
        await self.view.switch_to(session)

    async def action_commit(self) -> None:
        from ..commit.screen import CommitScreen

        await self.view.queue.stored()
        dialog = CommitScreen(self.services, self.state.session, self.deciding.committed)
        await self.app.push_screen(dialog)

    def why_not_answer(self) -> str | None:
        waits = asking(self.view.active) or self.services.agents.waiting
        return None if waits else "No agent is waiting."

    async def action_answer(self) -> None:
        from ..runs.permission import show_request

        if sessions := asking(self.view.active):
            await show_request(self.services, sessions[0])
        else:
            await self.services.agents.go_to_waiting(self.state.session)

    async def action_enlarge(self) -> None:
        await self._focus_diff()
        self.toggle_class("-enlarged")

    async def action_next_pane(self) -> None:
        if self.view.in_list:
            await self._focus_diff()
            return
        at = await self.view.position()
        if self.pane.selecting:
            self.pane.toggle_selection()
        self.view.files.select(at.path)
        self.remove_class("-enlarged")
        self.set_focus(self.view.files)

    action_previous_pane = action_next_pane

    async def _focus_diff(self) -> None:
        if self.view.in_list:
            await self.view.show_listed_file()
            self.set_focus(self.pane)

    async def on_line_list_chosen(self) -> None:
        await self._focus_diff()

    async def action_close(self) -> None:  # type: ignore[override]
        if self.pane.selecting:
            self.pane.toggle_selection()
            return
        await self.view.queue.stored()
        if self.is_active:
            self._history.leave(self.services.project)
            await self.app.pop_screen()
            self.services.signals.refresh.emit()

    def footer_leave(self) -> str:
        return self.services.app.footer_leave()

    async def action_leave(self) -> None:
        await self.services.app.leave()

    async def before_leaving(self) -> None:
        await self.view.queue.stored()
