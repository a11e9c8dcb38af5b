"""The labels that blame and file history show: who made a change, and why."""

from ..text import one_line
from .authors import GIT, NOT_SESSIONS, OUTSIDE
from .blame import BlamedLine, Origin, Revision

_REASONS = {
    Origin.OUTSIDE: "no tool was running",
    Origin.GIT: "brought in by git",
    Origin.BEFORE: "older than the recording",
    Origin.UNSAVED: "in no checkpoint yet",
}


def who_wrote(line: BlamedLine) -> str:
    return one_line(line.agent or line.origin) + "?" * line.uncertain


def why_written(line: BlamedLine) -> str:
    return line.prompt or line.step or _REASONS.get(line.origin, "")


def who_changed(revision: Revision) -> str:
    is_builtin = revision.author in NOT_SESSIONS
    name = revision.agent or (revision.author if is_builtin else "agent")
    return one_line(name) + "?" * revision.uncertain


def why_changed(revision: Revision) -> str:
    if revision.author == OUTSIDE:
        return _REASONS[Origin.OUTSIDE]
    if revision.author == GIT and not revision.by_step:
        return _REASONS[Origin.GIT]
    return revision.prompt or revision.label
