"""Keys for committing."""

from ...base.actions import Action, Group

COMMITTING = Group(
    "committing",
    "git",
    Action("commit", "", "Commit the agents' changes to git, after a preview"),
)

COMMIT = Group(
    "commit",
    "The commit preview",
    Action("confirm", "y", "Make the commits that are shown", "commit"),
    Action("confirm_by_turn", "Y", "Commit by turn, at once", "commit by turn"),
    Action("edit", "e enter", "Edit this commit's message", "edit message"),
    Action("accepted", "a", "Commit only the accepted changes, or all"),
    Action("by_turn", "t", "Make one commit, or one for each turn"),
    Action("session", "s", "Commit all sessions' changes, or one's"),
    Action("with_mine", "m", "Include your own changes that cannot be separated, or stop"),
    Action("output", "o", "Show what git and its hooks printed"),
)

MESSAGE = Group(
    "commit_message",
    "A commit's message",
    Action("save", "enter", "Keep this message", "ok"),
    Action("new_line", "ctrl+j", "Start a new line", "new line"),
)
