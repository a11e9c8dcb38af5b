"""What can be done to the selected checkpoint, short of going back to it."""

from functools import partial

from turntree.core.api import timeline
from turntree.core.model.records import Checkpoint, short

from .base import Controller


class SelectedCheckpoint(Controller):
    SCOPES = ("checkpoint",)

    why_not_label = why_not_name_branch = why_not_pin = Controller.needs_checkpoint
    why_not_copy_id = Controller.needs_checkpoint

    def needs_files(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        return None if self.selected.snapshot else "Only the conversation is known here."

    why_not_mark = why_not_browse = needs_files

    def action_mark(self) -> None:
        marked = self.screen.timeline.mark
        self.set_mark(None if marked and marked.id == self.selected.id else self.selected)

    def set_mark(self, checkpoint: Checkpoint | None) -> None:
        self.screen.timeline.mark = checkpoint
        self.screen.timeline.redraw()
        self.screen.detail.follow_cursor()

    async def action_browse(self) -> None:
        from ..screens.files import FilesScreen

        await self.app.push_screen(FilesScreen(self.project, self.selected))

    async def action_label(self) -> None:
        label = partial(self.change, timeline.label_checkpoint, self.selected.id)
        heading = f"Label {short(self.selected.id)}"
        await self.ask(heading, label, self.selected.name or "", "Leave empty for no label")

    async def action_name_branch(self) -> None:
        rename = partial(self.change, timeline.rename_branch, self.selected.branch)
        await self.ask("Name this branch", rename, self.selected.branch, "")

    def action_pin(self) -> None:
        self.change(timeline.pin_checkpoint, self.selected.id, not self.selected.pinned)

    def action_copy_id(self) -> None:
        self.app.copy(self.selected.id, self.selected.id)
