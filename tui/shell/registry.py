"""The app's features, their actions, and the order in which they are offered a key."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..base.actions import Group
from ..features.controller import Controller
from . import actions

FEATURES = (
    "review",
    "restore",
    "timeline",
    "revert",
    "history",
    "agents",
    "runs",
    "scratch",
    "bisect",
    "search",
    "forks",
    "viewer",
    "sharing",
    "context",
    "cleanup",
    "doctor",
    "importing",
    "usage",
    "commit",
)
"""The folders of `tui/features`, in the order of docs/keys.md. Each may have `Group`s in its
`actions.py`, and a class named like `SharingController` in its `controller.py`."""

PANE_SCOPES = {
    "sessions": "sessions reviewing panes history rework",
    "timeline": "restored finished bisect reviewing history rework trace timeline move checkpoint"
    " panes detail",
    "detail": "reviewing panes history rework trace checkpoint",
}
"""The scopes that work only while a certain pane has the focus, in order of precedence."""

GLOBAL_SCOPES = "driving past sharing runs upkeep explore"
"""Scopes that rank after `PANE_SCOPES`. Any scope in neither works everywhere, and ranks last."""


def _names_in(feature: str, module: str) -> dict[str, Any]:
    name = f"turntree.tui.features.{feature}.{module}"
    return vars(import_module(name)) if find_spec(name) else {}


GROUPS = [
    value
    for names in (*(_names_in(feature, "actions") for feature in FEATURES), vars(actions))
    for value in names.values()
    if isinstance(value, Group)
]
CONTROLLERS: dict[str, type[Controller]] = {
    feature: names[f"{feature.title()}Controller"]
    for feature in FEATURES
    if (names := _names_in(feature, "controller"))
}
