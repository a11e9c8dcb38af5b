"""Keys for reviewing what agents changed."""

from ...base.actions import Action, Group

REVIEWING = Group(
    "reviewing",
    "Opening the review",
    Action("open", "M ctrl+r", "Review changes: accept, reject, comment", "review"),
)

REVIEW = Group(
    "review",
    "The review",
    Action("accept", "a", "Accept this hunk, file or selection", "accept"),
    Action("reject", "x", "Reject this hunk, file or selection", "reject"),
    Action("comment", "c", "Comment on this line, file or selection", "comment"),
    Action("send", "s", "Send the comments to the agent", "send"),
    Action("commit", "C", "Commit the agents' changes", "commit"),
    Action("undo", "u", "Undo the last decision made here", "undo"),
    Action("redo", "U", "Redo what was undone"),
    Action("select", "v", "Select lines, or stop", "select lines"),
    Action("accept_all", "A", "Accept everything that is left", "accept all"),
    Action("open", "enter", "Go to that moment of the conversation, or open this file", "why"),
    Action("session", "S", "Review only this hunk's session, or all sessions"),
    Action("answer", "i", "Go to the agent that waits, or answer its request"),
    Action("enlarge", "+", "Hide the file list, or show it"),
)

COMMENT = Group(
    "comment",
    "On a comment in the review",
    Action("edit", "c", "Edit this comment", "edit"),
    Action("resolve", "r", "Resolve this comment", "resolve"),
)

WRITING = Group(
    "writing",
    "Writing a comment",
    Action("save", "enter", "Save it", "save"),
    Action("new_line", "ctrl+j", "Start a new line", "new line"),
)
