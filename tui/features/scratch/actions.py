"""The key for a shell. Its group also has the keys that open search, bisect and forks."""

from ...base.actions import Action, Group

EXPLORE = Group(
    "explore",
    "Exploring",
    Action("search", "S", "Search every session, and the changes"),
    Action("bisect", "B", "Bisect: find the step that broke a command"),
    Action("forks", "F", "Fork this checkpoint, or compare the forks"),
    Action("shell", "!", "Open a shell in a scratch copy of this checkpoint"),
)
