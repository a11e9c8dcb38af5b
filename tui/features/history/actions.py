"""Keys for finding who changed a file."""

from ...base.actions import Action, Group

TRACE = Group(
    "trace",
    "A file's past",
    Action("moment", "enter", "Go to that moment of the conversation", "go to that moment"),
    Action("blame", "b", "Blame: who wrote each line of this file", "blame"),
    Action("file_history", "V", "List this file's versions"),
)

BLAME = Group(
    "blame",
    "Blame",
    Action("whitespace", "w", "Look past changes of whitespace, or stop", "whitespace"),
)
