"""Keys for restoring, undoing and redoing."""

from ...base.actions import Action, Group

RESTORE = Group(
    "history",
    "Going back",
    Action("restore", "r", "Restore this checkpoint, after a preview", "restore"),
    Action("undo", "u", "Undo turntree's last change", "undo"),
    Action("redo", "U", "Redo what was undone"),
    Action("operations", "o", "List turntree's own changes"),
    Action("resume_agent", "A", "Resume the restored agent"),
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
    Action("resume", "enter", "Resume the agent from here", "resume the agent"),
    Action("copy_prompt", "Y", "Copy the prompt that came next"),
    Action("dismiss", "escape", "Dismiss the report"),
)
