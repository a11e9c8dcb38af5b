"""Every action, and which owner a key reaches."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from textual.keys import Keys

from turntree.core.model.errors import ConfigError

from . import driving, explore, general, history, past, rework, runs, sharing, upkeep, viewer
from .model import Action, Group

GROUPS: tuple[Group, ...] = (
    *history.GROUPS,
    *rework.GROUPS,
    *driving.GROUPS,
    *explore.GROUPS,
    *viewer.GROUPS,
    sharing.SHARING,
    sharing.OUTGOING,
    runs.RUNS,
    *upkeep.GROUPS,
    *past.GROUPS,
    general.MOVE,
    general.DIALOG,
    general.FORM,
    general.APP,
)

_KEY_NAMES = {key.value for key in Keys} | {"comma"}
_HINT = "The actions and key names are in docs/keys.md."


class Offer(NamedTuple):
    """An action that an owner is ready to be asked for."""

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

    def perform(self) -> Any:
        return getattr(self.owner, f"action_{self.action.name}")()


class Keymap:
    """The registry with the user's own keys applied."""

    def __init__(self, rebound: Mapping[str, str | Mapping[str, str]] | None = None) -> None:
        self._groups = {group.scope: group for group in GROUPS}
        self._keys = {
            f"{group.scope}.{action.name}": tuple(action.keys.split())
            for group in GROUPS
            for action in group.actions
        }
        for id, keys in _flatten(rebound or {}):
            self._rebind(id, tuple(re.findall(r"[^,\s]+", keys)))

    def keys(self, id: str) -> tuple[str, ...]:
        return self._keys[id]

    def key(self, id: str) -> str:
        """The key to name in a hint."""
        return next(iter(self._keys[id]), "(no key)")

    def offers(self, owners: Iterable[object]) -> Iterator[Offer]:
        """What these owners can do. An action or a key belongs to the first that offers it."""
        ids: set[str] = set()
        taken: set[str] = set()
        for owner in owners:
            for scope in getattr(owner, "SCOPES", ()):
                group = self._groups[scope]
                for action in group.actions:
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


def _flatten(rebound: Mapping[str, str | Mapping[str, str]]) -> Iterator[tuple[str, str]]:
    """TOML reads an id without quotes as a table."""
    for id, keys in rebound.items():
        if isinstance(keys, str):
            yield id, keys
        else:
            yield from ((f"{id}.{name}", value) for name, value in keys.items())
