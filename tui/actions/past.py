"""Actions for earlier sessions, and for what sessions have cost."""

from .model import Action, Group

GROUPS = (
    Group(
        "past",
        "Usage and import",
        (
            Action("usage", "$", "Show tokens and cost, by day, model and session"),
            Action("import", "O", "Import the sessions that agents already have"),
        ),
    ),
    Group(
        "usage",
        "The usage screen",
        (
            Action("everywhere", "a", "All projects, or this one", "all projects"),
            Action("measure", "t", "Chart tokens, or cost", "tokens/cost"),
        ),
    ),
)
