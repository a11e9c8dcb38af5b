"""Actions that look after the store. They are rare, so they are found in the palette."""

from .model import Action, Group

UPKEEP = Group(
    "upkeep",
    "Looking after the store",
    (
        Action("stats", "", "Show disk use and the budget (stats)"),
        Action("gc", "", "Pack and thin the store (gc)"),
        Action("doctor", "", "Check and repair everything (doctor)"),
        Action("include", "", "Record a held-out or purged path again (include)"),
    ),
)

GROUPS = (UPKEEP,)
