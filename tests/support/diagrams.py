"""Redraws the end of docs/sessions.md from the machines' tables: `make diagrams`."""

from support.doc_examples import DOCS
from turntree.core.lifecycle import diagrams
from turntree.core.lifecycle.run import RUN
from turntree.core.lifecycle.session import NEW_SESSION, SESSION
from turntree.core.model.states import RunState

PAGE = DOCS / "sessions.md"
MARK = "<!-- drawn from the tables -->"


def redrawn():
    parts = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK]
    for title, machine, start in (
        ("Session", SESSION, NEW_SESSION.state),
        ("Run", RUN, RunState.PENDING),
    ):
        parts += [f"### {title}", diagrams.mermaid(machine, start), diagrams.table(machine)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(redrawn(), "utf-8")
