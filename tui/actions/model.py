"""How actions are declared."""

from typing import NamedTuple


class Action(NamedTuple):
    name: str
    keys: str
    """Separated by spaces: a character as typed, or a name such as `space` or `ctrl+p`."""
    title: str
    footer: str = ""
    """A word or two, if it earns a place in the footer."""


class Group(NamedTuple):
    scope: str
    title: str
    actions: tuple[Action, ...]
    in_palette: bool = True
