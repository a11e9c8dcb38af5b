"""The key to import. Its group also has the key that opens the usage screen."""

from ...base.actions import Action, Group

USAGE_AND_IMPORT = Group(
    "past",
    "Usage and import",
    Action("usage", "$", "Show tokens and cost, by day, model and session"),
    Action("import", "O", "Import the sessions that agents already have"),
)
