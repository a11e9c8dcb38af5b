"""Agents that are open in a terminal: what they are doing, and how turntree reaches them."""

from enum import StrEnum, auto

from msgspec import Struct


class AgentActivity(StrEnum):
    WORKING = auto()
    WAITING = auto()
    """For a permission or an answer."""
    OPEN = auto()
    CLOSED = auto()


class AgentSwitch(Struct, frozen=True, kw_only=True):
    """How an open agent gets to the conversation that a restore made."""

    agent: str
    session: str
    follows: bool
    """Whether it switches by itself."""
    command: str | None = None
    """What to type in it to switch. None in a preview, or if it has to be restarted."""


class CommandReply(Struct, frozen=True, kw_only=True):
    """turntree's answer to a command typed inside an agent. None of it is for the model."""

    lines: tuple[str, ...] = ()
    question: str | None = None
    """To ask after `lines`. On a yes, the command is run again with the words in `confirm`."""
    confirm: tuple[str, ...] = ()
    terminal: tuple[str, ...] = ()
    """A program to run in the agent's terminal."""
