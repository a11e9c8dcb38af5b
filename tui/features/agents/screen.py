"""The dialog that lists the open agents of every project."""

from collections.abc import Sequence
from pathlib import Path

from turntree.core.api import OpenAgent
from turntree.core.model.agents import TITLES
from turntree.core.model.records import short
from turntree.core.text import legible_name, one_line

from ...base import formats
from ...base.app import app_of, ink
from ...base.threads import off_thread
from ...widgets.dialogs import Dialog
from ...widgets.lines import BOLD, PLAIN, Line, LineList, joined
from ...widgets.sessions import activity_sign
from ..controller import Services


class AgentList(LineList):
    ROW_HEIGHT = 2
    if_empty = "No agent is open, in any project."
    agents: Sequence[OpenAgent] = ()

    @property
    def selected(self) -> OpenAgent | None:
        return self.agents[self.cursor] if self.agents else None

    def show(self, agents: Sequence[OpenAgent]) -> None:
        """The cursor stays with its agent, wherever that now sorts."""
        chosen, self.agents = self.selected, agents
        rows = {agent.session: row for row, agent in enumerate(agents)}
        self.set_rows(len(agents), rows.get(chosen.session, self.cursor) if chosen else 0)

    def row(self, index: int, width: int) -> Sequence[Line]:
        agent, style = self.agents[index], ink(self)
        symbol, colour = activity_sign(self, agent.activity)
        title = [
            (f"{symbol} ", colour),
            (f"{legible_name(Path(agent.root).name)}: ", style.info),
            (one_line(agent.title[:300]) or f"session {short(agent.session)}", BOLD),
        ]
        since = f" {formats.age(agent.waiting_since)}" if agent.waiting_since else ""
        wait = f"waits for {one_line(agent.waits_for[:300])}" if agent.waits_for else ""
        name = TITLES.get(agent.agent, one_line(agent.agent))
        facts = joined(self, [(name, style.muted), (wait, style.warning)])
        return [
            (title, [(f" {agent.activity}", colour), (since, style.faint)]),
            ([("  ", PLAIN), *facts], [(f" {_place(agent)}", style.faint)]),
        ]


def _place(agent: OpenAgent) -> str:
    if agent.pane:
        return f"tmux {one_line(agent.pane.id)}"
    return "not in tmux" if agent.pid else "unattended"


class AgentsScreen(Dialog):
    SCOPES = ("agent_list", "dialog")

    def __init__(self, services: Services) -> None:
        self._list = AgentList()
        super().__init__("Open agents", self._list)
        self._services = services

    def on_mount(self) -> None:
        self._services.signals.agents_changed.connect(self._show)
        self._show()

    def on_unmount(self) -> None:
        self._services.signals.agents_changed.disconnect(self._show)

    def _show(self) -> None:
        if self in self.app.screen_stack:  # once closed, it loses its widgets before it unmounts
            agents = self._services.agents.all
            self.fit(max(1, len(agents) * AgentList.ROW_HEIGHT))
            self._list.show(agents)

    def why_not_go(self) -> str | None:
        return None if self._list.selected else "No agent is open."

    async def action_go(self) -> None:
        from ..runs.permission import show_request

        agent, services = self._list.selected, self._services
        assert agent is not None
        if agent.unattended and agent.waits_for:
            await show_request(services, await off_thread(services.project.session, agent.session))
        else:
            await services.agents.go_to(agent)
            self.action_close()

    async def on_line_list_chosen(self) -> None:
        with app_of(self).reporting():
            await self.action_go()

    def why_not_timeline(self) -> str | None:
        over_timeline = self.app.screen_stack[-2] is self._services.selection.timeline.screen
        return self.why_not_go() or (None if over_timeline else "Close the review first.")

    def action_timeline(self) -> None:
        assert self._list.selected is not None
        self.action_close()
        self._services.signals.visit_session.emit(self._list.selected.session)
