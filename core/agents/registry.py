"""The agents that turntree knows. Each is imported only when it is asked for."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import NotFoundError
from ..text import legible_name

if TYPE_CHECKING:
    from .base import Adapter

TITLES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "opencode": "opencode",
    "scripted": "Scripted agent",
}
NAMES = tuple(name for name in TITLES if name != "scripted")
"""The agents that users have. The scripted one belongs to the demo."""


@cache
def adapter(name: str) -> "Adapter":
    if name not in TITLES:
        raise NotFoundError(
            f"There is no agent called '{legible_name(name)}'.",
            f"The agents are: {', '.join(NAMES)}.",
        )
    found: Adapter = import_module(f".{name}.adapter", __package__).ADAPTER
    return found
