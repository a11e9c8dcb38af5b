"""Keys for reverting and picking."""

from ...base.actions import Action, Group

REVERT = Group(
    "rework",
    "Single changes",
    Action(
        "revert",
        "x",
        "Revert this hunk, file, step, turn or comparison alone",
        "revert",
    ),
    Action("pick", "P", "Pick this hunk, file, step, turn or comparison into the files"),
)

TRANSFER = Group(
    "transfer",
    "The preview of a revert or a pick",
    Action("step", "1", "Only this step"),
    Action("turn", "2", "Its whole turn"),
    Action("session", "3", "All that its session changed"),
    Action("uncertain", "u", "Tick or untick the changes that may be yours"),
    Action("mine", "m", "In conflicts, keep what is here"),
    Action("theirs", "t", "In conflicts, let the revert or pick win"),
    Action("markers", "M", "In conflicts, write both sides with markers"),
)
