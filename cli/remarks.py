"""Printing what no diff shows: destroyed guarded files, and events in git."""

from collections.abc import Sequence

from turntree.core.api import Project, timeline
from turntree.core.model.remarks import Remark, Severity, in_one_row, remarks_on

from . import output
from .output import abridged, paint

ROW_WIDTH = 160
"""On a narrow terminal the row wraps, since whether a file can come back must not be cut."""
RESTORABLE = "can be restored"
COLOURS = {
    Severity.NOTE: "blue",
    Severity.REBUILDABLE: "yellow",
    Severity.DESTRUCTIVE: "red",
    Severity.LOST: "red",
}


def row(found: Sequence[Remark]) -> str:
    if not found:
        return ""
    words, worst = in_one_row(found, ROW_WIDTH), found[0].severity
    unsaid = RESTORABLE not in words and any(each.words.endswith(RESTORABLE) for each in found)
    if unsaid and worst < Severity.LOST:
        words += f"; the guarded files {RESTORABLE}"
    return _paint(words, worst)


def listed(heading: str, found: Sequence[Remark]) -> list[str]:
    rows = [f"  {_paint(remark.words, remark.severity)}" for remark in found]
    return [f"{heading}:", *abridged(rows)] if rows else []


def warn_of_destruction(project: Project, session: str) -> None:
    """Say what the session's latest run destroyed."""
    found = remarks_on(*timeline.latest_work(project, session))
    for line in listed("This run", [each for each in found if each.severity > Severity.NOTE]):
        output.say(line)


def _paint(words: str, severity: Severity) -> str:
    return paint(words, COLOURS[severity], bold=severity is Severity.LOST)
