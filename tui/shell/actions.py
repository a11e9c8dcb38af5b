"""Keys that mean the same everywhere."""

from ..base.actions import Action, Group

MOVE = Group(
    "move",
    "Moving",
    Action("up", "up k", "Up"),
    Action("down", "down j", "Down"),
    Action("left", "left h", "Left"),
    Action("right", "right l", "Right"),
    Action("page_up", "pageup ctrl+u", "Page up"),
    Action("page_down", "pagedown ctrl+d", "Page down"),
    Action("top", "home g", "To the top"),
    Action("bottom", "end G", "To the bottom"),
    in_palette=False,
)

DIALOG = Group(
    "dialog",
    "Dialogs",
    Action("confirm", "y", "Confirm", "confirm"),
    Action("choose", "enter", "Choose, or accept what is typed", "ok"),
    Action("close", "escape q", "Back out", "back"),
    in_palette=False,
)

FORM = Group(
    "form",
    "Dialogs with several lines",
    Action("next_line", "tab down", "Go to the next line", "next line"),
    Action("previous_line", "shift+tab up", "Go to the previous line"),
    in_palette=False,
)

APP = Group(
    "app",
    "Everywhere",
    Action("next_pane", "tab", "Focus the next pane"),
    Action("previous_pane", "shift+tab", "Focus the previous pane"),
    Action("palette", ": ctrl+p", "Find a command by name"),
    Action("next_theme", "T", "Switch theme"),
    Action("suspend", "ctrl+z", "Suspend to the shell"),
    Action("help", "? f1", "Show the keys", "help"),
    Action("leave", "q ctrl+c", "Quit, or return to the agent that opened the app", "quit"),
)
