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


def wait_words(agent: OpenAgent) -> str:
    way = way_to_answer(agent.session, agent.unattended, bool(agent.pane))
    return f"waits for {clip(agent.waits_for or '', WAIT_WIDTH)} ({way})"


def waiting_elsewhere(agents: Sequence[OpenAgent]) -> Iterator[str]:
    for each in agents:
        title = one_line(TITLES.get(each.agent, each.agent))
        name = f"{short(each.session)} ({title} in {legible_name(each.root)})"
        yield paint(f"{name} {wait_words(each)}", "yellow")
