"""Keys that work while a bisect is shown."""

from ...base.actions import Action, Group

BISECT = Group(
    "bisect",
    "During and after a bisect",
    Action("revert", "enter", "Revert the step that it found, after a preview"),
    Action("output", "O", "Read what the command printed"),
    Action("dismiss", "escape", "Stop it, or dismiss its marks"),
)
