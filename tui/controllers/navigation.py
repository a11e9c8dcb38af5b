"""Which rows the timeline shows, and getting about in them."""

from functools import partial
from typing import TYPE_CHECKING

from turntree.core.api.access import access
from turntree.core.db.listing import IN_TURN, Listing, View, session_showing
from turntree.core.model.records import Branch, Checkpoint, Kind
from turntree.core.model.states import SessionState
from turntree.core.text import one_line

from .. import wording
from ..jobs import off_thread
from .base import Controller

if TYPE_CHECKING:
    from ..screens.main import MainScreen


class Navigation(Controller):
    SCOPES = ("timeline", "move")

    def __init__(self, screen: "MainScreen", listing: Listing) -> None:
        super().__init__(screen)
        self.view = listing.view
        """The view that was last asked for. The timeline's own follows once it has been read."""
        self.following = listing.holds(listing.head) or not listing
        """Whether the cursor goes wherever the current position does."""
        self._destination: Checkpoint | None = None

    @property
    def listing(self) -> Listing:
        return self.screen.timeline.listing

    def start(self) -> None:
        self._display(self.listing, self.listing.head if self.following else None, fresh=True)

    def moved(self) -> None:
        self.following = self.screen.timeline.selected == self.listing.head
        self.screen.detail.follow_cursor()

    def show(self, view: View, at: Checkpoint | None = None) -> None:
        if view.session != self.view.session:
            self.following = False
        self.view, self._destination = view, at or self._destination
        self.reload()

    def go_to(self, checkpoint: Checkpoint) -> None:
        """Select a checkpoint, changing the view as far as it takes to show it."""
        if self.listing.holds(checkpoint):
            self.screen.timeline.move_to(self.listing.nearest(checkpoint.seq))
        else:
            self.following, self._destination = False, checkpoint
            self.reload()

    def follow(self) -> None:
        self.following = True
        self.reload()

    def reload(self) -> None:
        self.spawn(self._reload, "listing")

    async def _reload(self) -> None:
        listing = await off_thread(self._read, self.view, self._destination, self.following)
        fresh = listing.view.session != self.listing.view.session
        at_home = self.following or (fresh and not self._destination)
        self.following = at_home and (listing.holds(listing.head) or not listing.head)
        goal = self._destination or (listing.head if self.following else None)
        self.view, self._destination = listing.view, None
        self._display(listing, goal, fresh=fresh)

    def _read(self, view: View, destination: Checkpoint | None, following: bool) -> Listing:
        folder = access(self.project).folder
        listing = Listing(self.reader, folder, view)
        head = listing.head
        if following and head and not self.listing.head:  # the first checkpoint ever
            return Listing(self.reader, folder, View(session_showing(self.reader, head)))
        # Two sessions at work in one folder would otherwise take turns at the screen.
        busy = listing.session is not None and listing.session.state is SessionState.RUNNING
        goal = destination or (head if following and not busy and not view.filtered else None)
        if goal is None or listing.holds(goal):
            return listing
        view = view._replace(path="", kind=None)
        if goal.run and view.folds(goal.run):
            view = view._replace(toggled=view.toggled ^ {goal.run})
        if (listing := Listing(self.reader, folder, view)).holds(goal):
            return listing
        session = None if destination else session_showing(self.reader, goal)
        return Listing(self.reader, folder, view._replace(session=session))

    def _display(self, listing: Listing, goal: Checkpoint | None, *, fresh: bool) -> None:
        timeline, before = self.screen.timeline, self.listing
        if goal:
            cursor = listing.nearest(goal.seq)
        elif fresh or not before:
            cursor = len(listing) - 1
        elif timeline.on_working_row:
            cursor = len(listing)
        else:
            cursor = listing.nearest(before.seq(timeline.cursor))
        timeline.show(listing, None if cursor == timeline.cursor and not fresh else cursor)
        self.screen.top_bar.session = listing.session
        self.screen.top_bar.redraw()
        if fresh:
            self.screen.sessions.select(listing.view.session)
        self.screen.panes.retitle()
        self.screen.detail.follow_cursor()
        self.screen.driving.reload()

    def action_open(self) -> None:
        self.screen.panes.focus_detail()

    def _parent(self) -> Checkpoint | None:
        return self.reader.find(Checkpoint, self.selected.parent)

    def why_not_parent(self) -> str | None:
        return self.needs_checkpoint() or (None if self._parent() else "This is the first.")

    def action_parent(self) -> None:
        self._go_to_found(self._parent())

    def _child(self) -> Checkpoint | None:
        return self.reader.first_where(Checkpoint, "parent = ? ORDER BY seq", self.selected.id)

    def why_not_child(self) -> str | None:
        return self.needs_checkpoint() or (None if self._child() else "This is a branch's tip.")

    async def action_child(self) -> None:
        children = self.reader.where(Checkpoint, "parent = ? ORDER BY seq", self.selected.id)
        if len(children) == 1:
            self.go_to(children[0])
        else:
            await self._pick_checkpoint("Which child?", children)

    def _branch_point(self) -> Checkpoint | None:
        where = "project = ? AND name = ?"
        branch = self.reader.first_where(Branch, where, self.selected.project, self.selected.branch)
        return self.reader.find(Checkpoint, branch.parent if branch else None)

    def why_not_branch_point(self) -> str | None:
        return self.needs_checkpoint() or (None if self._branch_point() else "This is the trunk.")

    def action_branch_point(self) -> None:
        self._go_to_found(self._branch_point())

    def _go_to_found(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint:
            self.go_to(checkpoint)

    def why_not_current(self) -> str | None:
        if self.listing.head:
            return None
        return self.why_not_branches() or "No checkpoint is current here until one is restored."

    def why_not_branches(self) -> str | None:
        return None if self.listing or self.listing.head else "Nothing has been recorded yet."

    async def action_branches(self) -> None:
        where = "id IN (SELECT tip FROM branches WHERE project = ?) ORDER BY seq DESC"
        tips = self.reader.where(Checkpoint, where, self.listing.project)
        await self._pick_checkpoint("Branches", tips)

    async def _pick_checkpoint(self, heading: str, checkpoints: list[Checkpoint]) -> None:
        from ..screens.dialogs import Choice, Picker

        choices = [
            Choice(
                f"{c.branch}: {c.label[:200]}", partial(self.go_to, c), wording.age(c.created_at)
            )
            for c in checkpoints
        ]
        await self.app.push_screen(Picker(heading, choices))

    def action_current(self) -> None:
        self._go_to_found(self.listing.head)
        self.following = True

    def action_follow(self) -> None:
        if self.following:
            self.following = False
        else:
            self.action_current()
        self.app.tell("Following new checkpoints." if self.following else "No longer following.")

    def why_not_fold(self) -> str | None:
        if self.view.filtered:
            return "Turns do not fold while a filter is on."
        in_turn = not self.needs_checkpoint() and self.selected.kind in IN_TURN
        return None if in_turn and self.selected.run else "This is not part of a turn."

    def action_fold(self) -> None:
        self.show(self.view._replace(toggled=self.view.toggled ^ {self.selected.run or ""}))

    def action_left(self) -> None:
        if not self.why_not_fold() and not self.view.folds(self.selected.run):
            self.action_fold()

    def action_right(self) -> None:
        if not self.why_not_fold() and self.view.folds(self.selected.run):
            self.action_fold()

    def action_fold_all(self) -> None:
        self.show(self.view._replace(folded=not self.view.folded, toggled=frozenset()))

    def why_not_whole_project(self) -> str | None:
        if self.view.session:
            return None
        alone = self.needs_checkpoint() or not session_showing(self.reader, self.selected)
        return "Select a checkpoint of the session to show." if alone else None

    def action_whole_project(self) -> None:
        self._destination = self.screen.timeline.selected
        session = None if self.view.session else session_showing(self.reader, self.selected)
        self.show(self.view._replace(session=session))

    async def action_filter_path(self) -> None:
        def apply(path: str) -> None:
            self.show(self.view._replace(path=path))

        hint = "Part of a path, or a glob such as *.py"
        await self.ask("Only checkpoints that changed", apply, self.view.path, hint)

    async def action_filter_kind(self) -> None:
        from ..screens.dialogs import Choice, Picker

        choices = [
            Choice(kind or "every kind", partial(self.show, self.view._replace(kind=kind)))
            for kind in (None, *Kind)
        ]
        await self.app.push_screen(Picker("Only checkpoints of kind", choices))

    def action_clear(self) -> None:
        if self.screen.timeline.mark:
            self.screen.checkpoint.set_mark(None)
        elif self.view.filtered:
            self.show(self.view._replace(path="", kind=None))
        else:
            self.screen.panes.action_back()

    def notes(self) -> list[str]:
        """How the view differs from the plain one."""
        view = self.listing.view
        notes = [view.path and f"file: {one_line(view.path)}", view.kind and f"kind: {view.kind}"]
        return [note for note in notes if note]
