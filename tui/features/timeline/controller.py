"""Moving through the timeline, filtering it, and labelling the selected checkpoint."""

from functools import partial
from typing import Any

from turntree.core.api import browsing, timeline
from turntree.core.api.browsing import IN_TURN, View, session_showing
from turntree.core.model.records import Checkpoint, Kind, short
from turntree.core.model.row_layout import Fold
from turntree.core.model.timeline_rows import RowKind

from ...base import formats
from ...base.app import glyphs
from ..controller import Controller


class TimelineController(Controller):
    SCOPES = ("timeline", "move", "checkpoint")

    @property
    def view(self) -> View:
        return self.selection.view

    def _change_view(self, **fields: Any) -> None:
        self.selection.show(self.view._replace(**fields))

    def action_open(self) -> None:
        self.signals.focus.emit("detail")

    def why_not_parent(self) -> str | None:
        return self.needs_checkpoint() or (None if self._parent() else "This is the first.")

    def _parent(self) -> Checkpoint | None:
        row = self.timeline.selected_row
        if row and row.before:
            return row.before
        return browsing.parent_to_show(self.project, self.selected)

    def action_parent(self) -> None:
        self.selection.go_to(self._parent())

    def why_not_child(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        children = browsing.children_to_show(self.project, self.selected)
        return None if children else "This is a branch's tip."

    async def action_child(self) -> None:
        children = browsing.children_to_show(self.project, self.selected)
        if len(children) == 1:
            self.selection.go_to(children[0])
        else:
            await self._pick_checkpoint("Which child?", children)

    def why_not_branch_point(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        return None if browsing.branch_point(self.project, self.selected) else "This is the trunk."

    def action_branch_point(self) -> None:
        self.selection.go_to(browsing.branch_point(self.project, self.selected))

    why_not_current = Controller.needs_head
    why_not_branches = Controller.needs_history

    async def action_branches(self) -> None:
        await self._pick_checkpoint("Branches", browsing.tips_to_show(self.project))

    async def _pick_checkpoint(self, heading: str, checkpoints: list[Checkpoint]) -> None:
        from ...widgets.dialogs import Choice, Picker

        go_to, words_for = self.selection.go_to, self.timeline.listing.words_for
        choices = [
            Choice(
                f"{glyphs(self.app).branch.format(each.branch)} {words_for(each)[:200]}",
                partial(go_to, each),
                formats.age(each.created_at),
            )
            for each in checkpoints
        ]
        await self.app.push_screen(Picker(heading, choices))

    def action_current(self) -> None:
        self.selection.go_to(self.timeline.listing.head)
        self.selection.following = True

    def action_follow(self) -> None:
        if self.selection.following:
            self.selection.following = False
        else:
            self.action_current()
        following = self.selection.following
        self.app.tell("Following new checkpoints." if following else "No longer following.")

    def _turn(self) -> str | None:
        """The run of the selected row, if the row is a part of its turn."""
        row = self.timeline.selected_row
        in_turn = row and row.kind is RowKind.CHECKPOINT and row.checkpoint.kind in IN_TURN
        return row.checkpoint.run if row and in_turn else None

    def _fold(self) -> Fold | None:
        row = self.timeline.selected_row
        return self.timeline.listing.fold_around(row) if row else None

    def why_not_fold(self) -> str | None:
        if self.view.filtered:
            return "Nothing folds while a filter is on."
        return None if self._turn() or self._fold() else "There is nothing to fold here."

    def action_fold(self) -> None:
        if run := self._turn():
            self._fold_turns(toggled=self.view.toggled ^ {run})
        elif fold := self._fold():
            self._toggle(fold)

    def _fold_turns(self, **fields: Any) -> None:
        """The row that a branch was opened for may be about to go, and the branch stays open."""
        self._change_view(**fields, opened=self.timeline.listing.open_folds())

    def _toggle(self, fold: Fold) -> None:
        # The view, not the fold, says whether it is open: the rows may not have caught up yet.
        inside = {key for key in self.view.opened if fold.has(key)}
        self._change_view(opened=self.view.opened ^ (inside or {fold.keys[-1]}))

    def action_left(self) -> None:
        if self.view.filtered:
            return
        if (run := self._turn()) and not self.view.folds(run):
            self.action_fold()
        elif (fold := self._fold()) and fold.is_open:
            self._toggle(fold)

    def action_right(self) -> None:
        if self.view.folds(self._turn()):
            self.action_fold()
        elif (fold := self._fold()) and not fold.is_open:
            self._toggle(fold)

    def action_fold_all(self) -> None:
        self._fold_turns(folded=not self.view.folded, toggled=frozenset())

    def why_not_whole_project(self) -> str | None:
        if self.view.session:
            return None
        alone = self.needs_checkpoint() or not session_showing(self.project, self.selected)
        return "Select a checkpoint of the session to show." if alone else None

    def action_whole_project(self) -> None:
        session = None if self.view.session else session_showing(self.project, self.selected)
        self.selection.show(self.view._replace(session=session), self.timeline.selected)

    async def action_filter_path(self) -> None:
        heading, hint = "Only checkpoints that changed", "Part of a path, or a glob such as *.py"
        await self.ask(heading, lambda path: self._change_view(path=path), self.view.path, hint)

    async def action_filter_kind(self) -> None:
        from ...widgets.dialogs import Choice, Picker

        choices = [
            Choice(kind or "every kind", partial(self._change_view, kind=kind))
            for kind in (None, *Kind)
        ]
        await self.app.push_screen(Picker("Only checkpoints of kind", choices))

    def action_clear(self) -> None:
        if self.timeline.mark:
            self.selection.mark(None)
        elif self.view.filtered:
            self._change_view(path="", kind=None)
        else:
            self.signals.back.emit()

    why_not_mark = Controller.needs_files
    why_not_label = why_not_name_branch = why_not_pin = Controller.needs_checkpoint
    why_not_copy_id = Controller.needs_checkpoint

    def action_mark(self) -> None:
        marked = self.timeline.mark
        self.selection.mark(None if marked and marked.id == self.selected.id else self.selected)

    async def action_label(self) -> None:
        label = partial(self.work.change, timeline.label_checkpoint, self.selected.id)
        heading = f"Label {short(self.selected.id)}"
        await self.ask(heading, label, self.selected.name or "", "Leave empty for no label")

    async def action_name_branch(self) -> None:
        rename = partial(self.work.change, timeline.rename_branch, self.selected.branch)
        await self.ask("Name this branch", rename, self.selected.branch, "")

    def action_pin(self) -> None:
        self.work.change(timeline.pin_checkpoint, self.selected.id, not self.selected.pinned)

    def action_copy_id(self) -> None:
        self.app.copy(self.selected.id, self.selected.id)
