"""Keys for exporting, importing, pushing and pulling."""

from ...base.actions import Action, Group

SHARING = Group(
    "sharing",
    "Sharing",
    Action("export", "E", "Export this session: a bundle, Markdown or patches"),
    Action("import_bundle", "", "Import a bundle that was exported elsewhere"),
    Action("push", "", "Push this project's sessions to a git remote"),
    Action("pull", "", "Pull sessions from a git remote"),
)

OUTGOING = Group(
    "outgoing",
    "An export with possible secrets",
    Action("redact", "y", "Mask them, and leave out the files that hold one", "redact"),
    Action("allow_secrets", "!", "Send them as they are", "send as is"),
    in_palette=False,
)
