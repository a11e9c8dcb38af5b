"""Keys of the screen that compares forks."""

from ...base.actions import Action, Group

FORKS = Group(
    "forks",
    "Comparing forks",
    Action("send", "s", "Send a prompt to the ticked forks", "send"),
    Action("answer", "i", "Answer a fork's request for permission"),
    Action("check", "c", "Run a check on each, in a scratch copy", "check"),
    Action("pick", "P", "Pick this fork's changes into your folder", "pick"),
    Action("new", "F", "Make another fork of the checkpoint", "new"),
    Action("tick", "space", "Tick or untick this fork", "tick"),
    Action("open", "enter", "Go to its session in the timeline", "session"),
    Action("agent", "A", "Open its agent, in its folder", "agent"),
    Action("output", "O", "Read what the check printed here"),
)
