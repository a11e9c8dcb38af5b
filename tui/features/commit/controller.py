"""Opening the commit preview from the main screen."""

from ..controller import Controller


class CommitController(Controller):
    SCOPES = ("committing",)

    why_not_commit = Controller.needs_history

    async def action_commit(self) -> None:
        from .screen import CommitScreen

        await self.app.push_screen(CommitScreen(self.services))
