"""Opening the report on a session's runs."""

from turntree.core.api import browsing
from turntree.core.model.records import NO_AGENT, Session

from ..controller import Controller


class ContextController(Controller):
    SCOPES = ("runs",)

    def _subject(self) -> tuple[str | None, str | None]:
        """The session in focus, and the run if a checkpoint of one is selected."""
        sessions, checkpoint = self.selection.session_list, self.timeline.selected
        session, run = sessions.selected, checkpoint.run if checkpoint else None
        if session and (self.app.focused is sessions or not run):
            return None if session.agent == NO_AGENT else session.id, None
        return (checkpoint.session, run) if checkpoint and run else (None, None)

    def why_not_show(self) -> str | None:
        return None if self._subject()[0] else "Select an agent's session, or one of its turns."

    async def action_show(self) -> None:
        from .screen import RunsScreen

        session, run = self._subject()
        if chosen := browsing.find(self.project, Session, session):
            await self.app.push_screen(RunsScreen(self.project, chosen, run, self.signals.event))
