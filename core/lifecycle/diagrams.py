"""The machines drawn from their tables, for the docs."""

from collections import defaultdict
from enum import StrEnum
from typing import Any

from .machine import Machine, Row


def mermaid(machine: Machine[Any, Any], start: StrEnum) -> str:
    """An event that every state but one takes is drawn once, from `any`."""
    lines = ["stateDiagram-v2", f"    [*] --> {start}"]
    for sources, event, row in _rows(machine):
        when = f" ({row.when})" if row.when else ""
        lines.append(
            f"    {sources[0] if len(sources) == 1 else 'any'} --> {row.state}: {event}{when}"
        )
    return "\n".join(["```mermaid", *lines, "```"])


def table(machine: Machine[Any, Any]) -> str:
    lines = ["| From | Event | To | Effects |", "|---|---|---|---|"]
    for sources, event, row in _rows(machine):
        effects = [*row.effects, *(f"{effect} if edited" for effect in row.if_edited)]
        when = f", {row.when}" if row.when else ""
        lines.append(
            f"| {', '.join(sources)} | {event}{when} | {row.state} | {', '.join(effects)} |"
        )
    return "\n".join(lines)


def _rows(machine: Machine[Any, Any]) -> list[tuple[list[str], str, Row[Any]]]:
    sources = defaultdict(list)
    for (state, event), rows in machine.table.items():
        for row in rows:
            sources[event, row].append(state)
    return [(states, event, row) for (event, row), states in sources.items()]
