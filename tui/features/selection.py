"""What is selected in the sessions and the timeline, and which rows the timeline shows."""

from turntree.core.api import Checkpoint, Project
from turntree.core.api.browsing import Listing, View, listing_of, session_showing
from turntree.core.model.row_layout import key_of

from ..base.app import background
from ..base.threads import off_thread
from ..widgets.sessions import SessionList
from ..widgets.timeline import Timeline
from .signals import Signals


class Selection:
    def __init__(self, project: Project, listing: Listing, signals: Signals) -> None:
        self._project, self._signals = project, signals
        self.timeline = self.job_owner = Timeline(listing)
        self.timeline.moved = self._moved
        self.session_list = SessionList(project.root)
        self.view = listing.view
        """The view last requested. The timeline switches to it once it has loaded."""
        self.following = listing.holds(listing.head) or not listing
        """Whether the cursor follows the current checkpoint."""
        self._destination: Checkpoint | None = None
        self._to_changes = False
        signals.refresh.connect(self.reload)

    def start(self) -> None:
        listing = self.timeline.listing
        self._display(listing, listing.head if self.following else None, fresh=True)

    def _moved(self) -> None:
        self.following = self.timeline.cursor == self.timeline.listing.current
        self._signals.selection_changed.emit()

    def mark(self, checkpoint: Checkpoint | None) -> None:
        self.timeline.mark = checkpoint
        self.timeline.redraw()
        self._signals.selection_changed.emit()

    def show(self, view: View, at: Checkpoint | None = None) -> None:
        if view.session != self.view.session:
            self.following = False
        self.view, self._destination = view, at or self._destination
        self.reload()

    def follow_session(self, session: str) -> None:
        self.following = True
        self.show(View(session))
        self._signals.session_shown.emit(session)
        self._signals.refresh.emit()

    def go_to(self, checkpoint: Checkpoint | None, *, changes: bool = False) -> None:
        """Select a checkpoint, or the row of its `changes`, changing the view if need be."""
        listing = self.timeline.listing
        find = listing.index_of_changes if changes else listing.index_of
        if (index := find(checkpoint)) is not None:
            self.timeline.move_to(index)
        elif checkpoint:
            self.following, self._destination, self._to_changes = False, checkpoint, changes
            self.reload()

    @background("listing")
    async def reload(self) -> None:
        listing = await off_thread(self._read, self.view, self._destination, self.following)
        fresh = listing.view.session != self.timeline.listing.view.session
        at_head = self.following or (fresh and not self._destination)
        self.following = at_head and (listing.holds(listing.head) or not listing.head)
        goal = self._destination or (listing.head if self.following else None)
        self.view, self._destination = listing.view, None
        self._display(listing, goal, fresh=fresh)
        self._to_changes = False

    def _read(self, view: View, destination: Checkpoint | None, following: bool) -> Listing:
        project = self._project
        listing = listing_of(project, view)
        head = listing.head
        if following and head and not self.timeline.listing.head:  # the first checkpoint ever
            return listing_of(project, View(session_showing(project, head)))
        # Otherwise the view would keep switching between two sessions running in one folder.
        busy = listing.session is not None and listing.session.state == "running"
        goal = destination or (head if following and not busy and not view.filtered else None)
        if goal is None or listing.holds(goal):
            return listing
        view = view._replace(path="", kind=None)
        if destination:
            view = view._replace(opened=view.opened | {key_of(destination.seq)})
        if goal.run and view.folds(goal.run):
            view = view._replace(toggled=view.toggled ^ {goal.run})
        if (listing := listing_of(project, view)).holds(goal):
            return listing
        session = None if destination else session_showing(project, goal)
        return listing_of(project, view._replace(session=session))

    def _display(self, listing: Listing, goal: Checkpoint | None, *, fresh: bool) -> None:
        timeline, before = self.timeline, self.timeline.listing
        if goal:
            index = listing.index_of_changes(goal) if self._to_changes else listing.index_of(goal)
            cursor = listing.nearest(key_of(goal.seq)) if index is None else index
        elif fresh or not before:
            cursor = len(listing) - 1
        elif timeline.on_working_row:
            cursor = len(listing)
        else:
            cursor = listing.nearest(before.key(timeline.cursor))
        timeline.show(listing, None if cursor == timeline.cursor and not fresh else cursor)
        if fresh:
            self._signals.session_shown.emit(listing.view.session)
        self._signals.selection_changed.emit()
        self._signals.rows_shown.emit()
