"""Actions that take sessions elsewhere."""

from .model import Action, Group

SHARING = Group(
    "sharing",
    "Sharing",
    (
        Action("export", "E", "Export this session: a bundle, Markdown or patches"),
        Action("import_bundle", "", "Import a bundle that was exported elsewhere"),
        Action("push", "", "Push this project's sessions to a git remote"),
        Action("pull", "", "Pull sessions from a git remote"),
    ),
)
