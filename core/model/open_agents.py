"""Agents that are open in a terminal: what they are doing, and how turntree reaches them."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from .agents import TITLES
from .records import short


class AgentActivity(StrEnum):
    WORKING = auto()
    WAITING = auto()
    """For a permission or an answer."""
    OPEN = auto()
    CLOSED = auto()


class TmuxPane(Struct, frozen=True):
    socket: str
    id: str
    """Such as `%3`."""


class Wait(Struct, frozen=True):
    """A dialog that an agent shows."""

    what: str
    """To follow "waits for", such as `permission: Bash make` or `an answer: Which one?`."""
    since: str

    @property
    def began(self) -> float:
        return datetime.fromisoformat(self.since).timestamp()


class ConversationActivity(Struct, frozen=True, kw_only=True):
    """What is stored about the process that has a conversation open."""

    id: str
    """The conversation's."""
    boot: str | None
    """Tells the process from one with the same pid and start time after a reboot."""
    waits_for: str | None = None
    waiting_since: str | None = None
    subagents_at_work: bool = False


class OpenAgent(Struct, frozen=True, kw_only=True):
    """A session that is not closed."""

    agent: str
    session: str
    activity: AgentActivity
    title: str = ""
    project: str = ""
    root: str = ""
    waits_for: str | None = None
    waiting_since: str | None = None
    unattended: bool = False
    """Whether turntree runs it, so that `permit` answers it."""
    pid: int | None = None
    """The agent's process, if it is in the user's terminal."""
    pane: TmuxPane | None = None


class AgentSwitch(Struct, frozen=True, kw_only=True):
    """How an open agent gets to the conversation that a restore made."""

    agent: str
    session: str
    follows: bool
    """Whether it switches by itself."""
    command: str | None = None
    """What to type in it to switch. None in a preview, or if it has to be restarted."""
    keeps_own: bool = False
    """It has another session open, whose conversation the restore does not replace."""


def switch_lines(switches: Sequence[AgentSwitch], done: bool) -> list[str]:
    """What a restore, or its preview, says of the open agents."""
    return [_switch_line(each, done) for each in switches]


def needs_start(switches: Sequence[AgentSwitch]) -> bool:
    """Whether to show the command that starts an agent with the restored conversation."""
    return not any(each.follows or (each.command and not each.keeps_own) for each in switches)


def _switch_line(switch: AgentSwitch, done: bool) -> str:
    agent = f"{TITLES.get(switch.agent, switch.agent)} (session {short(switch.session)})"
    if switch.follows:
        return f"{agent} is open, and switches to the restored conversation by itself."
    if switch.keeps_own:
        how = f" To switch it, type there: {switch.command}" if switch.command else ""
        return f"{agent} is open with a conversation of its own, which it keeps.{how}"
    if not done:
        return f"{agent} is open, and cannot switch by itself. You will be told how to switch it."
    how = f"To switch it, type there: {switch.command}" if switch.command else "Quit it."
    return f"{agent} still has the old conversation. {how}"


class CommandReply(Struct, frozen=True, kw_only=True):
    """turntree's answer to a command typed inside an agent. None of it is for the model."""

    lines: tuple[str, ...] = ()
    question: str | None = None
    """To ask after `lines`. On a yes, the command is run again with the words in `confirm`."""
    confirm: tuple[str, ...] = ()
    terminal: tuple[str, ...] = ()
    """A program to run in the agent's terminal."""
