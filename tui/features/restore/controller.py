"""Restoring, undoing, redoing, and taking a checkpoint by hand."""

from collections.abc import Callable, Iterator
from functools import partial

from turntree.core.api import timeline
from turntree.core.model.records import short
from turntree.core.model.reports import OnProgress, Restoration
from turntree.core.text import legible_name, plural

from ...base.app import background
from ...base.threads import off_thread
from ..controller import Controller, Services
from .report import Report


class RestoreController(Controller):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.report = Report(services)
        self.signals.confirmed.connect(self._apply)
        self.signals.confirmed_in_place.connect(self._apply_in_place)

    def owners(self) -> Iterator[tuple[str, object]]:
        yield "history", self
        if self.report.showing and self.report.done:
            yield "restored", self.report
            if self.report.resuming.applies:
                yield "restored", self
            if self.report.resuming.line_to_type:
                yield "restored", self.report.resuming

    @background()
    async def _apply(self, change: Callable[[OnProgress], Restoration]) -> None:
        await self._make(change)
        self.signals.focus.emit("timeline")
        self.selection.following = True
        self.signals.refresh.emit()

    @background()
    async def _apply_in_place(self, change: Callable[[OnProgress], Restoration]) -> None:
        self.selection.following = False
        await self._make(change)
        self.signals.refresh.emit()

    async def _make(self, change: Callable[[OnProgress], Restoration]) -> None:
        self.report.show(None)
        agents = self.services.agents
        before = agents.all  # not read anew, or a later key's change could overtake this one
        done = await self.work.on_files("Working", change)
        replaced = {each.session for each in done.open_agents}
        if replaced:
            agents.expect_switch(each for each in before if each.session in replaced)
        await agents.read()
        self.report.show(done)

    why_not_back = Controller.needs_head

    async def action_back(self) -> None:
        from turntree.core.api.back import before_prompt

        from .screen import RestoreScreen

        target = await off_thread(before_prompt, self.project, 1, self.selection.view.session)
        await self.app.push_screen(RestoreScreen(self.services, target))

    why_not_restore = Controller.needs_checkpoint

    async def action_restore(self) -> None:
        from .screen import RestoreScreen

        await self.app.push_screen(RestoreScreen(self.services, self.selected))

    def why_not_undo(self) -> str | None:
        if self.work.files_lock.locked() or timeline.has_anything_to_undo(self.project):
            return None
        return "turntree has changed nothing here yet."

    why_not_redo = why_not_operations = why_not_undo

    async def action_undo(self) -> None:
        await self._reverse("Undo", self.project.undo)

    async def action_redo(self) -> None:
        await self._reverse("Redo", self.project.redo)

    async def _reverse(self, heading: str, reverse: Callable[..., Restoration]) -> None:
        from .preview import PreviewScreen

        preview = PreviewScreen(self.services, heading, lambda progress, **how: reverse(**how))
        await self.app.push_screen(preview)

    async def action_operations(self) -> None:
        from .operations import OperationsScreen

        screen = OperationsScreen(self.project, self.action_undo, self.action_redo)
        await self.app.push_screen(screen)

    def why_not_resume_agent(self) -> str | None:
        return None if self._restored_here or self._session else "No session is in view."

    @property
    def _session(self) -> str | None:
        selected = self.timeline.selected
        return self.selection.view.session or (selected.session if selected else None)

    @property
    def _restored_here(self) -> bool:
        """Whether the report of a restored conversation is on the screen."""
        return bool(self.report.showing and self.report.done and self.report.done.resume)

    async def action_resume_agent(self) -> None:
        if self._restored_here:
            await self.action_resume()
        elif self._session:
            await self.services.agents.open(self._session)

    def footer_resume(self) -> str:
        step = self.report.resuming.step
        return step.footer if step else ""

    async def action_resume(self) -> None:
        if await self.report.resuming.take_step():
            self.report.show(None)

    async def action_checkpoint(self) -> None:

        await self.ask(
            "Take a checkpoint", self._take_checkpoint, "", "What is this moment? (optional)"
        )

    @background()
    async def _take_checkpoint(self, label: str) -> None:
        save = partial(self.project.checkpoint, label)
        taken = await self.work.on_files("Saving", lambda progress: save(progress=progress))
        lines = [f"Took checkpoint {short(taken.checkpoint.id)}."]
        if skipped := taken.skipped:
            first = f"{legible_name(skipped[0].path)} ({skipped[0].reason})"
            lines.append(f"Skipped {plural(len(skipped), 'path')}, such as {first}.")
        self.app.tell("\n".join(lines), warning=bool(skipped))
        self.selection.following = True
        self.selection.reload()
