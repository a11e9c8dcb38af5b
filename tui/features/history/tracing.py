"""Opening the file browser, blame or a file's versions, and coming back to the timeline."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.screen import ModalScreen

from turntree.core.model.files import FileChange
from turntree.core.model.reports import Transfer

from ..controller import Controller, Services
from ..timeline.detail import DetailController

MAX_CHOICES = 500


class TracingController(Controller):
    SCOPES = ("trace", "checkpoint")

    def __init__(self, services: Services, detail: DetailController) -> None:
        super().__init__(services)
        self._detail = detail

    async def _go_to(self, checkpoint: str, request: Transfer | None) -> None:
        found = self.project.load(checkpoint)
        while isinstance(self.app.screen, ModalScreen):
            await self.app.pop_screen()
        self.selection.go_to(found, changes=True)
        if request:
            from ..revert.screen import TransferScreen

            await self.app.push_screen(TransferScreen(self.services, request))
        else:
            self.signals.focus.emit("conversation")

    why_not_browse = Controller.needs_files

    async def action_browse(self) -> None:
        from .files import FilesScreen

        await self.app.push_screen(FilesScreen(self.project, self._go_to, self.selected))

    def why_not_blame(self) -> str | None:
        return None if self.timeline.on_working_row else self.needs_files()

    why_not_file_history = why_not_blame

    async def action_blame(self) -> None:
        await self._with_file("Blame which file?", self._blame)

    async def action_file_history(self) -> None:
        await self._with_file("Whose history?", self._history)

    async def _with_file(
        self, question: str, then: Callable[[FileChange, int | None], Awaitable[None]]
    ) -> None:
        """Use the file under the diff's cursor or, from another pane, pick one of the diff's."""
        from ...widgets.dialogs import Choice, Picker

        diff = await self._detail.loaded_diff()
        if diff is None or diff.source is None or diff.file is None:
            self.app.tell("This has no diff, so choose a file from them all.")
            await self.action_browse()
        elif diff.has_focus or len(diff.source.files) == 1:
            await then(diff.file.change, diff.line or await diff.first_changed_line())
        else:
            files = list(diff.source.files.values())[:MAX_CHOICES]
            choices = [
                Choice(f.path, partial(then, f.change, None), f.change.status) for f in files
            ]
            await self.app.push_screen(Picker(question, choices))

    async def _blame(self, change: FileChange, line: int | None) -> None:
        from .screens import BlameScreen

        if change.new is None:
            await self._history(change, None)
        else:
            at = self.timeline.selected
            screen = BlameScreen(self.project, self._go_to, at, change.path, line)
            await self.app.push_screen(screen)

    async def _history(self, change: FileChange, _: int | None) -> None:
        from .screens import FileHistoryScreen

        at = self.timeline.selected
        await self.app.push_screen(FileHistoryScreen(self.project, self._go_to, at, change.path))
