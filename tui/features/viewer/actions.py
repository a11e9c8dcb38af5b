"""Keys of the diff, the conversation and the file browser."""

from ...base.actions import Action, Group

TICK = Group(
    "tick",
    "Choosing files and hunks",
    Action("tick", "space", "Tick or untick this file or hunk", "tick"),
    Action("tick_all", "a", "Tick everything, or nothing", "all/none"),
    Action("tick_differing", "O", "Overwrite every guarded file that differs, or none"),
)

DIFF = Group(
    "diff",
    "Diff",
    Action("next_hunk", "]", "Next hunk", "hunk"),
    Action("previous_hunk", "[", "Previous hunk"),
    Action("next_file", ")", "Next file", "file"),
    Action("previous_file", "(", "Previous file"),
    Action("side_by_side", "|", "Side by side, or unified", "split"),
    Action("more_context", "}", "More context"),
    Action("less_context", "{", "Less context"),
    Action("whitespace", "w", "Ignore whitespace, or stop"),
    Action("show_private", ".", "Show or hide what is in private files"),
    Action("fold", "space enter", "Fold or unfold this file; from the list, go to it"),
    Action("fold_all", "z", "Fold or unfold every file"),
    Action("edit", "e", "Open this file in your editor", "edit"),
)

CONVERSATION = Group(
    "conversation",
    "Conversation",
    Action("fold", "space enter", "Unfold or fold this call", "unfold"),
    Action("fold_all", "z", "Unfold or fold every call"),
    Action("next_message", "]", "Next message"),
    Action("previous_message", "[", "Previous message"),
    Action("next_prompt", ")", "Next prompt", "next prompt"),
    Action("previous_prompt", "(", "Previous prompt", "previous"),
    Action("copy", "y", "Copy this message", "copy"),
)

FILES = Group(
    "files",
    "A checkpoint's files",
    Action("open", "enter space", "Open this folder or file", "open"),
    Action("edit", "e", "Open this file in your editor", "edit"),
    Action("go_to", "f", "Go to a file by name", "go to file"),
    Action("copy_path", "y", "Copy this path"),
)

FIND = Group(
    "find",
    "Searching a pane",
    Action("search", "/", "Search this pane", "search"),
    Action("next_match", "n", "Next match"),
    Action("previous_match", "N", "Previous match"),
)
