"""Declaring actions, and finding the one that a key stands for.

A feature declares `Group`s in its `actions.py`, which imports nothing heavy. An action's id is
`scope.name`. An *owner* carries actions out. It is a widget, a screen or a controller with

    SCOPES = ("diff", "move")           the groups that it answers for
    def action_next_hunk(self): ...     one per action that it offers; it may be async
    def why_not_next_hunk(self): ...    optional: why that cannot be done now, or None
    def footer_next_hunk(self): ...     optional: its words in the footer now; "" leaves it out
    delegates = [self.diff]             optional: more owners, asked right after it

A key goes to the first owner that offers it, from the focused widget up to the app. A screen can
name a pane as a delegate, so that the pane's keys work while another has the focus. Any
owners in a screen's `overriding` are asked before the focused widget.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from textual.keys import Keys

from turntree.core.model.errors import ConfigError

Rebound = Mapping[str, str | Mapping[str, str]]

_KEY_NAMES = {key.value for key in Keys} | {"comma"}
_HINT = "The actions and key names are in docs/keys.md."


class Action(NamedTuple):
    name: str
    keys: str
    """Separated by spaces: a character as typed, or a name such as `space` or `ctrl+p`."""
    title: str
    footer: str = ""
    """A word or two, if it is shown in the footer."""


class Group:
    def __init__(self, scope: str, title: str, *actions: Action, in_palette: bool = True) -> None:
        self.scope, self.title, self.actions = scope, title, actions
        self.in_palette = in_palette


class Scoped(NamedTuple):
    """A scope, and the owners that share its actions."""

    scope: str
    owners: Sequence[object]


def scopes_of(*owners: object) -> Iterator[Scoped]:
    for owner in owners:
        if isinstance(owner, Scoped):
            yield owner
        yield from (Scoped(scope, [owner]) for scope in getattr(owner, "SCOPES", ()))
        yield from scopes_of(*getattr(owner, "delegates", ()))


class Offer(NamedTuple):
    """An action that is available now, with its keys and its owner."""

    group: Group
    action: Action
    keys: tuple[str, ...]
    owner: object

    @property
    def id(self) -> str:
        return f"{self.group.scope}.{self.action.name}"

    @property
    def why_not(self) -> str | None:
        ask = getattr(self.owner, f"why_not_{self.action.name}", None)
        return ask() if ask else None

    @property
    def footer(self) -> str:
        ask = getattr(self.owner, f"footer_{self.action.name}", None)
        return ask() if ask else self.action.footer

    def perform(self) -> Any:
        return getattr(self.owner, f"action_{self.action.name}")()


class Keymap:
    """Every action, with the user's own keys applied."""

    def __init__(self, groups: Sequence[Group], rebound: Rebound) -> None:
        self._groups = {group.scope: group for group in groups}
        self._keys = {
            f"{group.scope}.{action.name}": tuple(action.keys.split())
            for group in groups
            for action in group.actions
        }
        for id, keys in _flatten(rebound):
            self._rebind(id, tuple(re.findall(r"[^,\s]+", keys)))

    def keys(self, id: str) -> tuple[str, ...]:
        return self._keys[id]

    def key(self, id: str) -> str:
        """The key to name in a hint."""
        return next(iter(self._keys[id]), "(no key)")

    def offers(self, scopes: Iterable[Scoped]) -> Iterator[Offer]:
        """Yield the available actions. The first owner to offer an action or a key gets it."""
        ids: set[str] = set()
        taken: set[str] = set()
        for scope, owners in scopes:
            group = self._groups[scope]
            for action, owner in product(group.actions, owners):
                id = f"{scope}.{action.name}"
                if id not in ids and hasattr(owner, f"action_{action.name}"):
                    keys = tuple(key for key in self._keys[id] if key not in taken)
                    ids.add(id)
                    taken.update(keys)
                    yield Offer(group, action, keys, owner)

    def _rebind(self, id: str, keys: tuple[str, ...]) -> None:
        if id not in self._keys:
            raise ConfigError(f"[app.keys] names '{id}', which is not an action.", _HINT)
        for key in keys:
            if len(key) > 1 and key not in _KEY_NAMES and not re.fullmatch("alt[+][a-z]", key):
                raise ConfigError(f"[app.keys] gives {id} '{key}', which is not a key.", _HINT)
        keys = tuple("," if key == "comma" else key for key in keys)
        for other, held in self._keys.items():
            self._keys[other] = tuple(key for key in held if key not in keys)
        self._keys[id] = keys


def _flatten(rebound: Rebound) -> Iterator[tuple[str, str]]:
    """Yield (action id, keys) pairs. TOML parses an unquoted dotted id as nested tables."""
    for id, keys in rebound.items():
        if isinstance(keys, str):
            yield id, keys
        else:
            yield from ((f"{id}.{name}", value) for name, value in keys.items())
