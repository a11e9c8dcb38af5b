"""What a prompt's hook adds for the model: a notice of changes, and the prompts that wait."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...agents.base import Adapter
from ...db.reader import Reader
from ...db.waiting_prompts import waiting_for
from ...model.waiting import WaitingPrompt
from ...text import clip, plural
from ..links import Links
from .updates import Delivered, Update

_PREAMBLE = "[turntree] The user also wrote this for you. It is part of their prompt:"
_NOTICE_BYTES = 2000
"""How much of an agent's limit is kept for the notice."""
_CUT = "…"


def spare_bytes(agent: Adapter, texts: Sequence[str]) -> int | None:
    """What is left of the agent's limit after these prompts. None if it has no limit."""
    if agent.notice_bytes is None:
        return None
    return agent.notice_bytes - _NOTICE_BYTES - len(_joined(texts).encode())


def can_be_added(agent: Adapter, text: str) -> bool:
    """If not, only the agent's plugin or a run can take it, and it holds up no other prompt."""
    return (spare_bytes(agent, [text]) or 0) >= 0


class Due(NamedTuple):
    added: Sequence[WaitingPrompt] = ()
    submitted: Sequence[WaitingPrompt] = ()
    """Those that the agent's plugin has submitted as prompts of their own."""
    too_long: Sequence[WaitingPrompt] = ()


def due(
    reader: Reader,
    links: Links,
    agent: Adapter,
    session: str,
    unwritten: Iterable[Update],
    prompt: str,
    can_add: bool,
) -> Due:
    """The prompts that go with `prompt`. Any that do not fit whole go on waiting."""
    gone = delivered(unwritten)
    found = [each for each in waiting_for(reader, session) if each.id not in gone]
    same = next((each for each in found if _visible(each.text) == _visible(prompt)), None)
    submitted = [each for each in found if links.was_submitted(each.id, seen=each is same)]
    found = [each for each in found if can_add and each not in submitted]
    too_long = [each for each in found if not can_be_added(agent, each.text)]
    found = [each for each in found if each not in too_long]
    while found and (spare_bytes(agent, [each.text for each in found]) or 0) < 0:
        found.pop()
    return Due([each for each in found if links.withdraw(each.id)], submitted, too_long)


def delivered(unwritten: Iterable[Update]) -> set[str]:
    """The prompts that the database does not yet know to have gone."""
    return {id for u in unwritten if isinstance(u.change, Delivered) for id in u.change.prompts}


def for_model(agent: Adapter, notice: str | None, prompts: Sequence[WaitingPrompt]) -> str:
    """The notice is cut short where an agent would otherwise cut or drop the prompts."""
    said = _joined([each.text for each in prompts])
    if notice and said and agent.notice_bytes is not None:
        room = agent.notice_bytes - len(f"{_CUT}\n\n{said}".encode())
        if len(whole := notice.encode(errors="replace")) > room:
            notice = whole[:room].decode(errors="ignore") + _CUT
    return "\n\n".join(filter(None, [notice, said]))


def for_user(prompts: Sequence[WaitingPrompt]) -> str:
    first, *rest = prompts
    more = f", and {plural(len(rest), 'more message')}" if rest else ""
    return f'turntree: Sent with this prompt: "{clip(first.text, 80)}"{more}'


def _joined(texts: Sequence[str]) -> str:
    return "\n\n".join(f"{_PREAMBLE}\n\n{text}" for text in texts)


def _visible(text: str) -> str:
    """Without what an agent may trim from a prompt: spaces, and characters that draw nothing."""
    kept = (c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c)[0] in "LNPS")
    return "".join(kept)
