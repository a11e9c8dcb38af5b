"""Keys of the usage screen."""

from ...base.actions import Action, Group

USAGE = Group(
    "usage",
    "The usage screen",
    Action("everywhere", "a", "All projects, or this one", "all projects"),
    Action("measure", "t", "Chart tokens, or cost", "tokens/cost"),
)
