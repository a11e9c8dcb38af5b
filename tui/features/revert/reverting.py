"""Reverting or picking what the main screen's diff shows, or the part that is being read."""

from functools import partialmethod

from msgspec.structs import replace

from turntree.core.api import Extent, Kind
from turntree.core.api.history import is_ancestor
from turntree.core.model.records import short
from turntree.core.model.reports import ShownDiff, Transfer
from turntree.core.model.timeline_rows import RowKind

from ..controller import Controller, Services
from ..timeline.detail import DetailController
from .reading import Verb, name_of_part, narrowed, part_read
from .reminder import Reminder

TITLES = {
    RowKind.OUTSIDE: "the outside changes in",
    RowKind.MID_TURN: "the outside changes before",
    RowKind.MARKER: "the move to",
    RowKind.BRANCH: "the branch that ends at",
    RowKind.REJECTIONS: "the rejections up to",
}


class RevertController(Controller):
    SCOPES = ("rework",)

    def __init__(self, services: Services, detail: DetailController) -> None:
        super().__init__(services)
        self.widgets = [Reminder(services).banner]
        self._detail = detail

    @property
    def _is_comparing(self) -> bool:
        return bool(self.timeline.mark and self.timeline.selected)

    def why_not_revert(self) -> str | None:
        timeline, key = self.timeline, self.app.keymap.key
        if self.selection.session_list.has_focus:
            return f"Choose a change first. {key('panes.timeline')} goes to the timeline."
        if timeline.mark and timeline.selected and timeline.mark.id == timeline.selected.id:
            return "Move to another checkpoint to compare the two, or clear the mark."
        row = timeline.selected_row
        if not timeline.on_working_row and (row is None or row.extent or self._is_comparing):
            return self.needs_files()
        shown = self._detail.comparison()
        if shown.old and shown.new and shown.old != shown.new:
            return None
        return f"No recorded file differs here. {key('history.restore')} restores a checkpoint."

    def why_not_pick(self) -> str | None:
        return self.why_not_revert() or (
            "These changes are in the files already." if self.timeline.on_working_row else None
        )

    def footer_revert(self) -> str:
        if self.selection.session_list.has_focus:
            return ""
        return f"revert {name_of_part(self._detail.diff) or self._name_of_whole()}".strip()

    def _name_of_whole(self) -> str:
        if self.timeline.on_working_row:
            return "comparison" if self.timeline.mark else "unsaved"
        if self._is_comparing:
            return "comparison"
        if (row := self.timeline.selected_row) is None:
            return ""
        if row.extent is Extent.TURN:
            return "turn"
        is_step = row.kind is RowKind.CHECKPOINT and row.checkpoint.kind is Kind.STEP
        return "step" if is_step else "branch" if row.kind is RowKind.BRANCH else "change"

    def _whole(self, verb: Verb) -> tuple[Transfer, ShownDiff, bool]:
        """The request for all of the diff, that diff, and whether the pane shows it backwards."""
        timeline, compared = self.timeline, self._detail.comparison()
        mark, old, new = timeline.mark, compared.old or "", compared.new or ""
        if (selected := timeline.selected_row) is None:
            head = timeline.listing.head
            assert head
            since = mark or head
            shown = ShownDiff(old, new, f"the changes since {short(since.id)}")
            return Transfer(verb, head.id, Extent.RANGE, since=since.id, shown=shown), shown, False
        row = selected.checkpoint
        if not (mark and self._is_comparing):
            title = TITLES.get(selected.kind, self._name_of_whole())
            shown = ShownDiff(old, new, f"{title} {short(row.id)}")
            if selected.extent:
                return Transfer(verb, row.id, selected.extent), shown, False
            return Transfer(verb, row.id, Extent.RANGE, shown=shown), shown, False
        # The work between two checkpoints is the same, whichever of them was marked.
        if swapped := is_ancestor(self.project, row, mark):
            mark, row, old, new = row, mark, new, old
        shown = ShownDiff(old, new, f"the changes {short(mark.id)}..{short(row.id)}")
        return Transfer(verb, row.id, Extent.RANGE, since=mark.id), shown, swapped

    async def _preview(self, verb: Verb) -> None:
        from .screen import TransferScreen

        diff = self._detail.diff
        if diff and diff.screen.focused is diff:
            await self._detail.loaded_diff()
        part = await part_read(diff) if diff else None
        request, shown, swapped = self._whole(verb)
        if diff and part:
            # A live agent may have moved the timeline on while the diff loaded.
            old, new = diff.snapshots[::-1] if swapped else diff.snapshots
            request = narrowed(
                request, replace(shown, old=old, new=new), diff, part, swapped=swapped
            )
        screen = TransferScreen(self.services, request)
        if part:  # so that the rest of the diff can be read
            screen.confirmed = self.signals.confirmed_in_place
        await self.app.push_screen(screen)

    action_revert = partialmethod(_preview, "revert")
    action_pick = partialmethod(_preview, "pick")
