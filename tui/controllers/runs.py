"""Opening the view of a session's runs."""

from turntree.core.model.records import NO_AGENT, Session

from .base import Controller


class Runs(Controller):
    SCOPES = ("runs",)

    def _subject(self) -> tuple[str | None, str | None]:
        """The session in focus, and the run if a checkpoint of one is selected."""
        screen = self.screen
        session, checkpoint = screen.session_list.selected, screen.timeline.selected
        if session and (
            screen.focused is screen.session_list or not (checkpoint and checkpoint.run)
        ):
            return None if session.agent == NO_AGENT else session.id, None
        return (
            (checkpoint.session, checkpoint.run) if checkpoint and checkpoint.run else (None, None)
        )

    def why_not_show(self) -> str | None:
        return None if self._subject()[0] else "Select an agent's session, or one of its turns."

    async def action_show(self) -> None:
        from ..screens.runs import RunsScreen

        session, run = self._subject()
        chosen = self.reader.get(Session, session or "")
        await self.app.push_screen(RunsScreen(self.reader, chosen, run, self.screen.live.listeners))
