"""The file list and the diff, kept in step with each other and with the stored review."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from turntree.core.api import SessionSummary, browsing, review
from turntree.core.model.errors import TurntreeError
from turntree.core.model.events import Event, ReviewChanged
from turntree.core.model.review import Review

from ...base.app import app_of
from ...base.threads import off_thread
from ..controller import Services
from .arrivals import Arrivals
from .blocks import Ending
from .file_list import FileList
from .pane import ReviewPane
from .queue import ReviewQueue
from .state import END, Position, ReviewState
from .summary import ending_lines


class ReviewView:
    def __init__(
        self,
        services: Services,
        session: str | None,
        reading: asyncio.Lock,
        arrivals: Arrivals,
        redraw: Callable[[], None],
    ) -> None:
        """`reading` is held during any read of this project's review."""
        self.services, self.app, self.project = services, services.app, services.project
        self.state, self.arrivals = ReviewState(session), arrivals
        self.pane = ReviewPane(self.project, self.state, self._ending)
        self.files = FileList()
        self.files.moved = self._list_moved
        self.queue = ReviewQueue(self.pane, self._read)
        self.return_to: Position | None = None
        """Where the cursor goes when the next read is shown."""
        self._reading, self._redraw = reading, redraw
        self._switching = False
        self._working = services.selection.timeline.working
        self.omitted: Sequence[str] = ()
        self._failure: Sequence[str] = ()
        self.active: Sequence[SessionSummary] = ()
        """The sessions that are at work."""

    def start(self) -> None:
        signals = self.services.signals
        signals.refresh.connect(self.queue.reload_soon)
        signals.event.connect(self._on_event)
        signals.selection_changed.connect(self._check_working_files)
        self.queue.reload(look=self._working is not None)
        self.queue.reload_soon()

    def stop(self) -> None:
        signals = self.services.signals
        signals.refresh.disconnect(self.queue.reload_soon)
        signals.event.disconnect(self._on_event)
        signals.selection_changed.disconnect(self._check_working_files)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ReviewChanged):
            self.queue.reload_soon(look=False)

    def _check_working_files(self) -> None:
        """The main screen keeps looking for the user's own edits, which no event announces."""
        if self._working != (working := self.services.selection.timeline.working):
            self._working = working
            self.queue.reload_soon()

    @property
    def warnings(self) -> tuple[str, ...]:
        stated = self.state.review.warnings if self.state.review else ()
        omitted = () if self.state.left else self.omitted
        return tuple(dict.fromkeys((*self._failure, *stated, *omitted)))

    def _ending(self) -> Ending:
        return Ending(ending_lines(self.pane, self.state))

    @property
    def in_list(self) -> bool:
        return self.files.is_attached and self.files.screen.focused is self.files

    async def position(self) -> Position:
        """What the keys so far have put the cursor on."""
        await self.pane.ready()
        return self.position_now

    @property
    def position_now(self) -> Position:
        if self.in_list:
            return Position.of(self.files.path) if self.files.path else END
        return self.pane.position

    def refuse(self, reason: str) -> None:
        self.app.tell(reason, warning=True)

    async def show(self, at: Position | None = None) -> None:
        await self.pane.show(at)
        self._show_list(at)

    def _show_list(self, at: Position | None) -> None:
        self.files.show(list(self.state.files.values()))
        if at or not self.in_list:
            self.files.select(self.pane.position.path)
        self._redraw()

    def _list_moved(self) -> None:
        app_of(self.pane).spawn(self.pane, self.show_listed_file, "listed")

    async def show_listed_file(self) -> None:
        await self.pane.ready()
        if (path := self.files.path) and path != self.pane.position.path:
            first = self.state.next_undecided(path)
            await self.pane.show(first if first and first.path == path else Position.of(path))

    async def switch_to(self, session: str | None) -> None:
        self.state.session, self._switching = session, True
        self.queue.reload(look=False)
        await self.queue.shown()

    async def _read(self, look: bool) -> None:
        # With no unsaved change known, the first screen need not wait for a look at the files.
        first = not self.pane.opened.is_set()
        read = partial(review.read, look=look) if look or first else review.current
        try:
            async with self._reading:
                found = await off_thread(read, self.project, self.state.session)
            moved, self._failure = self.return_to, ()
            await self.pane.change(partial(self._load, found))
            self._show_list(moved)
            self.pane.opened.set()
            if look:
                situation = await off_thread(browsing.situation, self.project, None)
                self.active = [each.session for each in situation.active]
            if not self.state.left:  # "nothing to review" must not hide what it cannot show
                self.omitted = await off_thread(self._omissions)
            self._redraw()
        except TurntreeError as error:
            if self.pane.source:
                self._failure = [f"This may be out of date. {error.message}"]
                self._redraw()
                raise
            self.pane.show_message("\n".join(filter(None, (error.message, error.hint))))
        finally:
            self.pane.opened.set()

    def _omissions(self) -> list[str]:
        from turntree.core.api.omissions import omissions

        return omissions(self.project, self.state.session)

    def _load(self, found: Review) -> Position | None:
        if self.queue.storing:  # it was read before a decision, whose hunks it would bring back
            self.queue.reload(look=False)
            return None
        was_empty, switched = not self.state.files, self._switching
        if switched:  # the other sessions' files are not finished, so they go
            self._switching, self.state.files = False, {}
            self.pane.start_afresh()
        self.arrivals.note(found, asked_for=switched or self.state.review is None)
        self.state.load(found)
        self.pane.recheck_private()
        at, self.return_to = self.return_to, None
        reading = self.pane.position.hunk_id
        if reading and not (at or switched or self.in_list or self.state.path_of(reading)):
            self.arrivals.note_displaced()
        lost = self.pane.position.path not in self.state.files and switched
        if (was_empty or lost) and self.state.files:
            first = next(iter(self.state.files))
            return self.state.next_undecided(first) or Position.of(first)
        return at
