"""Keys of the main screen's panes."""

from ...base.actions import Action, Group

TIMELINE = Group(
    "timeline",
    "Timeline",
    Action("open", "enter", "Read this checkpoint in the detail pane"),
    Action("parent", "K", "Go to the parent"),
    Action("child", "J", "Go to the child"),
    Action("branch_point", "^", "Go to where this branch began"),
    Action("branches", "#", "Go to a branch's tip"),
    Action("current", "@", "Go to the current position"),
    Action("follow", "f", "Follow new checkpoints, or stop"),
    Action("fold", "space", "Fold or unfold this turn, branch or run of rejections", "fold"),
    Action("fold_all", "z", "Fold or unfold every turn"),
    Action("whole_project", "a", "Show the whole project, or one session"),
    Action("filter_path", "/", "Filter by file", "filter"),
    Action("filter_kind", "t", "Filter by kind of checkpoint"),
    Action("clear", "escape", "Clear the mark or the filters"),
)

CHECKPOINT = Group(
    "checkpoint",
    "The selected checkpoint",
    Action("mark", "m", "Mark it, to compare with any other", "compare"),
    Action("browse", "v", "Browse all its files", "files"),
    Action("label", "L", "Label it"),
    Action("name_branch", "=", "Name its branch"),
    Action("pin", "*", "Pin it, so that it is always kept"),
    Action("copy_id", "y", "Copy its id"),
)

DETAIL = Group(
    "detail",
    "Scrolling the diff from the timeline",
    Action("diff_page_down", "ctrl+d", "Diff: page down"),
    Action("diff_page_up", "ctrl+u", "Diff: page up"),
    Action("diff_down", "ctrl+e shift+down", "Diff: line down"),
    Action("diff_up", "ctrl+y shift+up", "Diff: line up"),
    in_palette=False,
)

SESSIONS = Group(
    "sessions",
    "Sessions",
    Action("open", "enter", "Open this session", "open"),
    Action("agent", "A ctrl+o", "Open this session in its agent, or go to its tmux pane", "agent"),
    Action("everywhere", "a", "List every project's sessions, or this one's", "all projects"),
    Action("filter", "/", "Filter the sessions", "filter"),
    Action("clear", "escape", "Clear the filter, or go back to the timeline"),
    Action("rename", "L", "Rename this session", "rename"),
    Action("pin", "*", "Pin this session, so that it is always kept", "pin"),
    Action("delete", "D", "Delete this session", "delete"),
    Action("copy_id", "y", "Copy this session's id"),
)

PANES = Group(
    "panes",
    "Panes",
    Action("sessions", "1", "Focus the sessions"),
    Action("timeline", "2", "Focus the timeline"),
    Action("diff", "3", "Focus the diff"),
    Action("conversation", "4", "Focus the conversation"),
    Action("show_diff", "d", "Show the diff"),
    Action("show_conversation", "c", "Show the conversation, or the diff again"),
    Action("enlarge", "+", "Enlarge the focused pane, or put it back"),
    Action("health", "H", "Show how recording is going"),
    Action("protection", "W", "Show what is not protected, and the guarded budget"),
    Action("back", "escape", "Back to the timeline"),
)
