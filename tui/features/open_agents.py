"""Which agents are open, in any project, and the one place from which the app reaches them."""

import asyncio
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from turntree.core.api import AgentActivity, Event, OpenAgent, Project
from turntree.core.model.errors import AlreadyOpenError, RefusedError
from turntree.core.model.events import RunStarted, RunStopped, SessionChanged, StartedWaiting

from ..base.app import BaseApp
from ..base.terminal import run_in_terminal
from ..base.threads import off_thread
from .signals import Signals
from .work import Work


class OpenAgents:
    def __init__(self, app: BaseApp, project: Project, signals: Signals, work: Work) -> None:
        self._app, self._project, self._signals, self._work = app, project, signals, work
        self.all: Sequence[OpenAgent] = ()
        """As last read, the longest wait first."""
        self._reading = asyncio.Lock()
        self._reload_due = False
        self._switching: Sequence[OpenAgent] = ()
        self._caller: OpenAgent | None = None
        signals.refresh.connect(self.reload)
        signals.any_event.connect(self._on_event)

    @property
    def waiting(self) -> list[OpenAgent]:
        return [each for each in self.all if each.activity is AgentActivity.WAITING]

    def find(self, session: str | None) -> OpenAgent | None:
        return next((each for each in self.all if each.session == session), None)

    def is_caller(self, agent: OpenAgent) -> bool:
        """Whether it opened the app. A restore may since have given it another session."""
        first = self._caller
        return first is not None and (agent.pid, agent.root) == (first.pid, first.root)

    def has_caller(self, session: str) -> bool:
        return any(self.is_caller(each) for each in self.all if each.session == session)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SessionChanged | StartedWaiting | RunStarted | RunStopped):
            self.reload()

    def reload(self) -> None:
        if not self._reload_due:
            self._reload_due = True
            self._work.spawn(self.read)

    async def read(self) -> None:
        async with self._reading:
            self._reload_due = False
            found = await off_thread(self._read)
            changed, self.all = found != self.all, found
        if self._app.caller and not self._caller:
            self._caller = self.find(self._app.caller.session)
        if changed:
            self._signals.agents_changed.emit()

    def _read(self) -> tuple[OpenAgent, ...]:
        from turntree.core.api.activity import open_agents

        listed = open_agents(self._project)
        pids = {each.pid for each in listed}
        return *listed, *(a for a in self._switching if a.pid not in pids and _is_running(a.pid))

    def expect_switch(self, agents: Iterable[OpenAgent]) -> None:
        """Count these as open while they run. Between two conversations, one is not listed."""
        self._switching = [
            replace(each, activity=AgentActivity.OPEN, waits_for=None, waiting_since=None)
            for each in agents
        ]

    def action_list(self) -> None:
        self._signals.list_agents.emit()

    async def go_to_waiting(self, viewed: str | None) -> None:
        """Go to the one that waits. If there is a choice, or no way to it, list them."""
        await self.read()
        waiting = [each for each in self.waiting if each.session == viewed] or self.waiting
        if len(waiting) == 1 and (waiting[0].pane or self.is_caller(waiting[0])):
            await self.go_to(waiting[0])
        else:
            self.action_list()

    async def go_to(self, agent: OpenAgent) -> None:
        """Show an open agent's terminal, or raise the reason why that cannot be done."""
        from turntree.core.api.activity import go_to_agent

        if not self.is_caller(agent):
            attach = await off_thread(go_to_agent, agent)
            if attach:
                run_in_terminal(self._app, attach, Path.home())
                return
        if self._app.caller:  # a popup would go on covering the pane
            await self._app.leave()

    async def open(self, session: str) -> None:
        """Go to the session's agent, and start it only if it is not open."""
        from turntree.core.api.opening import why_not_open

        await self.read()
        refusal = await off_thread(why_not_open, self._project, session)
        agent = self.find(refusal.session_id if isinstance(refusal, AlreadyOpenError) else session)
        # A shared server outlasts its screens, and is no reason to start none.
        if agent and not agent.unattended and (refusal or self._has_screen(agent)):
            await self.go_to(agent)
        elif refusal:
            raise refusal
        else:
            self.start("open", session)

    def _has_screen(self, agent: OpenAgent) -> bool:
        between_conversations = any(agent is each for each in self._switching)
        return bool(agent.pane) or self.is_caller(agent) or between_conversations

    def start(self, *arguments: str, folder: Path | None = None, note: str = "") -> bool:
        """Give the terminal to an agent, by one of our commands. Returns whether it ended well."""
        if self._app.caller:
            where = ("-C", str(folder)) if folder else ()
            command = shlex.join(("turntree", *where, *arguments))
            raise RefusedError(
                "An agent has this terminal, so no other is started in it.",
                f"In another terminal, run: {command}",
            )
        return self._work.run_turntree(*arguments, folder=folder, note=note).returncode == 0


def _is_running(pid: int | None) -> bool:
    import psutil  # slow to import

    try:
        return pid is not None and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
