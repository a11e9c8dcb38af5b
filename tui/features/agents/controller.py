"""Ringing when an agent needs the user, and opening the list of agents."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from turntree.core.api import Event, browsing
from turntree.core.model.agents import TITLES
from turntree.core.model.events import RunStopped, StartedWaiting
from turntree.core.model.records import Run, now
from turntree.core.model.states import RunState
from turntree.core.text import clip, legible_name

from ...base.threads import off_thread
from ...widgets.sessions import title_of
from ..controller import Controller, Services

POLL_SECONDS = 3
ENDED_TURN = "has ended its turn"
LONGEST_TITLE = 60
LONGEST_WORDS = 160


class AgentsController(Controller):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._agents = services.agents
        self._watching_since = now()
        """Hooks that waited for the daemon, or for a suspended app, bring older news."""
        self.signals.any_event.connect(self._on_event)
        self.signals.list_agents.connect(self._list)

    def owners(self) -> Iterator[tuple[str, object]]:
        yield "agents", self._agents

    def start(self) -> None:
        self.work.set_interval(POLL_SECONDS, self._poll)
        self.app.app_resume_signal.subscribe(self.timeline, self._resumed, immediate=True)

    def _resumed(self, _: object) -> None:
        self._watching_since = now()

    def _poll(self) -> None:
        if self._agents.all:  # one that is killed causes no event
            self._agents.reload()

    def _list(self) -> None:
        from .screen import AgentsScreen

        self.app.push_screen(AgentsScreen(self.services))

    def _on_event(self, event: Event) -> None:
        settings = self.app.settings
        if settings.notify == "off":
            return
        if isinstance(event, StartedWaiting) and "waiting" in settings.notify_on:
            self.work.spawn(partial(self._started_waiting, event))
        elif isinstance(event, RunStopped) and "turn_end" in settings.notify_on:
            self.work.spawn(partial(self._ended_turn, event))

    async def _started_waiting(self, event: StartedWaiting) -> None:
        await self._agents.read()
        agent = self._agents.find(event.session)
        if agent and agent.waiting_since:  # or else it has been answered already
            await self._notify(agent.session, f"waits for {event.cause}", agent.waiting_since)

    async def _ended_turn(self, event: RunStopped) -> None:
        if event.state not in (RunState.DONE, RunState.FAILED):  # the user stopped it
            return
        run = await off_thread(browsing.find, self.project, Run, event.run)
        if run and run.ended_at:
            await self._agents.read()
            words = ENDED_TURN if event.state is RunState.DONE else "has failed"
            await self._notify(run.session, words, run.ended_at)

    async def _notify(self, id: str, what: str, at: str) -> None:
        from ...base.notifications import notification

        if at < self._watching_since or self._agents.has_caller(id):
            return
        session = await off_thread(self.project.session, id)
        title = f"{legible_name(Path(session.root).name)}: {title_of(session)}"
        title = clip(title, LONGEST_TITLE)
        if session.agent not in TITLES and what == ENDED_TURN:  # a watched command has no turns
            what = "has finished"
        words = clip(f"{TITLES.get(session.agent, 'The command')} {what}", LONGEST_WORDS)
        self.app.write(await off_thread(notification, self.app.settings.notify, title, words))
        if session.root != str(self.project.root):  # nothing else here would say why it rang
            self.app.tell(f"{title}\n{words}")
