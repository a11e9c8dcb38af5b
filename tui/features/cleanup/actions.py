"""Maintenance actions, `doctor` among them. They are rare, so only the palette has them."""

from ...base.actions import Action, Group

MAINTENANCE = Group(
    "upkeep",
    "Looking after the store",
    Action("stats", "", "Show disk use and the budget (stats)"),
    Action("gc", "", "Pack and thin the store (gc)"),
    Action("doctor", "", "Check and repair everything (doctor)"),
    Action("self_test", "", "Test recording, restore and undo on this disk (self-test)"),
    Action("include", "", "Record a held-out or purged path again (include)"),
)
