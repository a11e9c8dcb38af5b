"""Redraws the end of docs/sessions.md from the machines' tables: `make diagrams`."""

from collections import defaultdict

from support.doc_examples import DOCS
from turntree.core.lifecycle.run import RUN
from turntree.core.lifecycle.session import NEW_SESSION, SESSION
from turntree.core.model.states import RunState

PAGE = DOCS / "sessions.md"
MARK = "<!-- drawn from the tables -->"


def mermaid(machine, start):
    """An event that every state but one takes is drawn once, from `any`."""
    lines = ["stateDiagram-v2", f"    [*] --> {start}"]
    for sources, event, row in _rows(machine):
        when = f" ({row.when})" if row.when else ""
        lines.append(
            f"    {sources[0] if len(sources) == 1 else 'any'} --> {row.state}: {event}{when}"
        )
    return "\n".join(["```mermaid", *lines, "```"])


def table(machine):
    lines = ["| From | Event | To | Effects |", "|---|---|---|---|"]
    for sources, event, row in _rows(machine):
        effects = [*row.effects, *(f"{effect} if edited" for effect in row.if_edited)]
        when = f", {row.when}" if row.when else ""
        lines.append(
            f"| {', '.join(sources)} | {event}{when} | {row.state} | {', '.join(effects)} |"
        )
    return "\n".join(lines)


def _rows(machine):
    sources = defaultdict(list)
    for (state, event), rows in machine.table.items():
        for row in rows:
            sources[event, row].append(state)
    return [(states, event, row) for (event, row), states in sources.items()]


def redrawn():
    parts = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK]
    for title, machine, start in (
        ("Session", SESSION, NEW_SESSION.state),
        ("Run", RUN, RunState.PENDING),
    ):
        parts += [f"### {title}", mermaid(machine, start), table(machine)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(redrawn(), "utf-8")
