"""Keys for the agents that are open."""

from ...base.actions import Action, Group

AGENTS = Group(
    "agents",
    "Open agents",
    Action("list", "6", "List the open agents of every project, those that wait first"),
)

AGENT_LIST = Group(
    "agent_list",
    "The list of open agents",
    Action("go", "enter i", "Go to its tmux pane, or answer its request", "go to it"),
    Action("timeline", "t", "Show its session in the timeline", "timeline"),
    in_palette=False,
)
