"""Which sessions are running or queued, and how much of each limit is in use."""

from typing import NamedTuple

from ..db import activity, occupancy
from ..db.activity import Active, Situation
from ..features.runs.requests import CountPtys
from ..model.config import load_config
from .access import access
from .project import Project

__all__ = ["Active", "Situation"]


class Usage(NamedTuple):
    resource: str
    current: int
    limit: int


def situation(project: Project, viewed: str | None) -> Situation:
    return activity.situation(access(project).reader, access(project).folder, viewed)


def usage(project: Project, session: str | None) -> list[Usage]:
    here = access(project)
    reader, limits = here.reader, load_config(here.home).limits
    running = occupancy.running(reader, here.project)
    opened = occupancy.open_sessions(reader, here.project)
    counts = {
        "runs_per_project": running.project,
        "runs_per_operator": running.operator,
        "sessions_per_project": opened.project,
        "sessions_per_operator": opened.operator,
    }
    if session:
        counts["ptys_per_session"] = here.client.call(CountPtys(session))
        counts["checkpoints_per_session"] = occupancy.checkpoints(reader, session)
    return [Usage(name, count, getattr(limits, name)) for name, count in counts.items()]
