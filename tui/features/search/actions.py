"""Keys of the search screen."""

from ...base.actions import Action, Group

SEARCH = Group(
    "search",
    "Searching every session",
    Action("go", "enter", "Go to this checkpoint", "go there"),
    Action("agent", "ctrl+o", "Open its session in its agent, or go to its tmux pane", "agent"),
    Action("switch", "tab", "Search what was said, or the changes", "said/changed"),
)
