"""Keys for running an agent and controlling its session."""

from ...base.actions import Action, Group

DRIVING = Group(
    "driving",
    "Driving an agent",
    Action("send", "s", "Send a prompt", "send"),
    Action("pause", "p", "Pause the session, or let it go on"),
    Action("answer", "i", "Go to the agent that waits, or answer its request"),
    Action("edit", "I", "Resume with an edited prompt"),
    Action("rollback", "<", "Roll the paused session back to this checkpoint"),
    Action("hand_over", ">", "Hand this checkpoint over to another agent"),
    Action("cancel", "X", "Cancel the run, or discard the queued message"),
    Action("queue", "Q", "Show the queue and the limits"),
    Action("output", "5", "Show or hide the run's output"),
    Action("from_start", "", "Resume from the start, with the original request alone"),
    Action("fresh", "", "Resume in a fresh conversation, told of the work so far"),
    Action("end", "", "End the session, and all that it left running"),
)

FINISHED = Group(
    "finished",
    "After a run",
    Action("dismiss", "escape", "Dismiss the run's output"),
    in_palette=False,
)

PROMPT = Group(
    "prompt",
    "The prompt box",
    Action("submit", "enter", "Send it", "send"),
    Action("new_line", "ctrl+j", "Start a new line", "new line"),
    Action("recipient", "tab", "Continue the session, or start one with any agent", "send to"),
    Action("method", "ctrl+t", "Use the agent's program, or its SDK", "method"),
    in_palette=False,
)

PERMISSION = Group(
    "permission",
    "A request for permission",
    Action("allow", "y", "Allow this call", "allow"),
    Action("deny", "n", "Deny it", "deny"),
    Action("always", "A", "Allow this tool for the rest of the run", "allow all of this tool"),
    in_palette=False,
)

QUEUE = Group(
    "queue",
    "The queue",
    Action("start", "p", "Start this queued message now", "start now"),
    Action("discard", "X", "Discard this queued message", "discard"),
    in_palette=False,
)
