"""What a tool call means, in terms that are the same for every agent."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .base import Adapter, Purpose
from .records import patched_paths, subject_of


class Meaning(NamedTuple):
    purpose: Purpose
    subjects: tuple[str, ...] = ()
    """The paths, the command, the query, or the decision as the agent stated it."""


_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "path", "paths", "include")
_PATCH_KEYS = ("input", "patchText", "command")
_DECISION_KEYS = ("explanation", "plan", "todos", "subject", "reason", "label", "message")
_ITEM_KEYS = ("content", "step", "description")


def meaning_of(agent: Adapter, tool: str, arguments: Mapping[str, Any]) -> Meaning:
    # Each agent joins an MCP server's name to its tool's in its own way.
    ours = "turntree" in tool and tool.endswith("checkpoint")
    listed = (purpose for purpose, tools in agent.purposes.items() if tool in tools)
    purpose = Purpose.DECISION if ours else next(listed, Purpose.OTHER)
    match purpose:
        case Purpose.READ | Purpose.WRITE | Purpose.EDIT:
            subjects = _paths(arguments)
        case Purpose.COMMAND:
            subjects = [" ".join(_texts(arguments.get("command") or arguments.get("cmd")))]
        case Purpose.DECISION:
            parts = (part for key in _DECISION_KEYS for part in _stated(arguments.get(key)))
            subjects = ["\n".join(parts)]
        case _:
            subjects = [subject_of(arguments)]
    return Meaning(purpose, tuple(filter(None, subjects)))


def _paths(arguments: Mapping[str, Any]) -> list[str]:
    named = [path for key in _PATH_KEYS for path in _texts(arguments.get(key))]
    patched = [path for key in _PATCH_KEYS for path in patched_paths(arguments.get(key))]
    changes = arguments.get("changes")
    return [*named, *patched, *(changes if isinstance(changes, dict) else ())]


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str)]


def _stated(value: Any) -> list[str]:
    """A plan's text, or a line for each item of a to-do list."""
    if not isinstance(value, list):
        return _texts(value)
    return [
        f"[{'x' if item.get('status') == 'completed' else ' '}] {text}"
        for item in value
        if isinstance(item, dict)
        for key in _ITEM_KEYS
        for text in _texts(item.get(key))
    ]
