"""Opening the usage screen."""

from ..controller import Controller


class UsageController(Controller):
    SCOPES = ("past",)

    async def action_usage(self) -> None:
        from .screen import UsageScreen

        await self.app.push_screen(UsageScreen(self.project))
