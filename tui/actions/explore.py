"""Actions that find a fault, search the past, or try another way."""

from .model import Action, Group

EXPLORE = Group(
    "explore",
    "Exploring",
    (
        Action("search", "S", "Search every session, and the changes"),
        Action("bisect", "B", "Bisect: find the step that broke a command"),
        Action("forks", "F", "Fork this checkpoint, or compare the forks"),
        Action("shell", "!", "Open a shell in a scratch copy of this checkpoint"),
    ),
)

BISECT = Group(
    "bisect",
    "During and after a bisect",
    (
        Action("revert", "enter", "Revert the step that it found, after a preview"),
        Action("output", "O", "Read what the command printed"),
        Action("dismiss", "escape", "Stop it, or dismiss its marks"),
    ),
)

SEARCH = Group(
    "search",
    "Searching every session",
    (
        Action("go", "enter", "Go to this checkpoint", "go there"),
        Action("switch", "tab", "Search what was said, or the changes", "said/changed"),
    ),
)

FORKS = Group(
    "forks",
    "Comparing forks",
    (
        Action("send", "s", "Send a prompt to the ticked forks", "send"),
        Action("answer", "i", "Answer a fork's request for permission"),
        Action("check", "c", "Run a check on each, in a scratch copy", "check"),
        Action("pick", "P", "Pick this fork's changes into your folder", "pick"),
        Action("new", "F", "Make another fork of the checkpoint", "new"),
        Action("tick", "space", "Tick or untick this fork", "tick"),
        Action("open", "enter", "Go to its session in the timeline", "session"),
        Action("agent", "A", "Open its agent, in its folder", "agent"),
        Action("output", "O", "Read what the check printed here"),
    ),
)

GROUPS = (EXPLORE, BISECT, SEARCH, FORKS)
