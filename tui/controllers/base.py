"""What every controller can reach."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.model import Checkpoint
from turntree.core.storage.reader import Reader

from ..base import BaseApp
from ..jobs import off_thread
from ..look import app_of

if TYPE_CHECKING:
    from ..screens.main import MainScreen


class Controller:
    SCOPES: tuple[str, ...] = ()

    def __init__(self, screen: "MainScreen") -> None:
        self.screen = screen

    @property
    def app(self) -> BaseApp:
        return app_of(self.screen)

    @property
    def project(self) -> Project:
        return self.screen.project

    @property
    def reader(self) -> Reader:
        return access(self.project).reader

    @property
    def selected(self) -> Checkpoint:
        """For actions whose `why_not` is `needs_checkpoint`."""
        selected = self.screen.timeline.selected
        assert selected is not None
        return selected

    def needs_checkpoint(self) -> str | None:
        return None if self.screen.timeline.selected else "No checkpoint is selected."

    def spawn(self, job: Callable[[], Awaitable[object]], group: str = "") -> None:
        self.app.spawn(self.screen, job, group)

    def change(self, work: Callable[..., object], *arguments: object) -> None:
        """Call `work(project, *arguments)` off the UI's thread, then show what it changed."""

        async def job() -> None:
            await off_thread(work, self.project, *arguments)
            self.screen.live.refresh()

        self.spawn(job)

    async def ask(self, heading: str, then: Callable[[str], object], value: str, hint: str) -> None:
        from ..screens.dialogs import Ask

        await self.app.push_screen(Ask(heading, then, value, hint))

    def copy(self, text: str, what: str) -> None:
        """By OSC 52, which reaches the user's own clipboard over SSH."""
        self.app.copy_to_clipboard(text.encode(errors="replace").decode())
        self.app.tell(f"Copied {what}.")
