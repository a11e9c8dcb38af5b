"""Keys for restoring, undoing and redoing."""

from ...base.actions import Action, Group

RESTORE = Group(
    "history",
    "Going back",
    Action("restore", "r", "Restore this checkpoint, after a preview", "restore"),
    Action("back", "backspace", "Go back to before the last prompt, after a preview"),
    Action("undo", "u", "Undo turntree's last change", "undo"),
    Action("redo", "U", "Redo what was undone"),
    Action("operations", "o", "List turntree's own changes"),
    Action("resume_agent", "A ctrl+o", "Open this session in its agent, or go to its tmux pane"),
    Action("checkpoint", "C", "Take a checkpoint now"),
)

PREVIEW = Group(
    "restore",
    "The restore preview",
    Action("both", "1", "Restore files and conversation"),
    Action("files", "2", "Restore only the files"),
    Action("conversation", "3", "Restore only the conversation"),
    Action("pause", "p", "Pause the agent that is at work first"),
    Action("force", "F", "Go ahead although an agent is at work"),
)

GIT = Group(
    "git",
    "A preview, when git has moved",
    Action("include", "g", "Put git back too, or leave it"),
    Action("leave", "f", "Leave git as it is, and change only the files"),
)

RESTORED = Group(
    "restored",
    "After a restore",
    Action("resume", "enter", "Go on in the agent: the one that is open, or else a new one"),
    Action("copy_line", "y", "Copy the line that switches the agent"),
    Action("copy_prompt", "Y", "Copy the prompt that came next"),
    Action("dismiss", "escape", "Dismiss the report"),
)
