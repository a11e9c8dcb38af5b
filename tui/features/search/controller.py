"""Opening the search screen where it was left."""

from ..controller import Controller


class SearchController(Controller):
    SCOPES = ("explore",)
    _last = "", False

    async def action_search(self) -> None:
        from .screen import SearchScreen

        await self.app.push_screen(SearchScreen(self.services, self._last, self._remember))

    def _remember(self, search: tuple[str, bool]) -> None:
        self._last = search
