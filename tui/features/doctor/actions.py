"""The key of `doctor`'s own dialog."""

from ...base.actions import Action, Group

FINDINGS = Group(
    "findings",
    "Doctor's findings",
    Action("self_test", "t", "Test recording, restore and undo on this disk", "self-test"),
    in_palette=False,
)
