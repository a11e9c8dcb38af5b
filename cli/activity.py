"""Words for what an agent is doing, which `sessions` and `status` share."""

from collections.abc import Iterator, Sequence

from turntree.core.model.agents import TITLES
from turntree.core.model.open_agents import OpenAgent
from turntree.core.model.records import short
from turntree.core.text import clip, legible_name, one_line

from .output import paint

WAIT_WIDTH = 200


def way_to_answer(session: str, unattended: bool, in_tmux: bool) -> str:
    if not (unattended or in_tmux):
        return "in its terminal"
    return f"`turntree {'permit' if unattended else 'open'} {short(session)}`"


def waiting_line(agent: OpenAgent, elsewhere: bool = False) -> str:
    where = f" in {legible_name(agent.root)}" if elsewhere else ""
    title, what = TITLES.get(agent.agent, agent.agent), clip(agent.waits_for or "", WAIT_WIDTH)
    way = way_to_answer(agent.session, agent.unattended, bool(agent.pane))
    name = f"{short(agent.session)} ({one_line(title)}{where})"
    return paint(f"{name} waits for {what} ({way})", "yellow")


def waiting_elsewhere(agents: Sequence[OpenAgent]) -> Iterator[str]:
    return (waiting_line(each, elsewhere=True) for each in agents)
