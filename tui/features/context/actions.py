"""Keys for the report on a session's runs."""

from ...base.actions import Action, Group

RUNS = Group(
    "runs",
    "A session's runs",
    Action("show", "R", "Show what this session's runs did, and what they used", "runs"),
    Action("read", "enter", "Read this run", "read"),
    Action("copy_prompt", "y", "Copy the prompt that would resume the session", "copy prompt"),
)
