"""What is running, what waits, and how near the limits are."""

from typing import NamedTuple

from ..db import occupancy, sessions
from ..features.runs.requests import CountPtys
from ..model.config import load_config
from ..model.records import NO_AGENT, Dispatch, Run, Session
from ..model.reports import SessionSummary
from .access import access
from .project import Project

_LATEST = "session = ? ORDER BY rowid DESC"


class Active(NamedTuple):
    session: SessionSummary
    prompt: str


class Situation(NamedTuple):
    active: tuple[Active, ...] = ()
    """The project's running and paused sessions, and then the queued ones in their order."""
    subject: SessionSummary | None = None
    latest: Run | None = None
    """The subject's latest run."""
    run: Run | None = None
    """The same, if turntree started it."""
    continued: bool = False
    """Whether the subject has gone on as another session."""


class Usage(NamedTuple):
    resource: str
    current: int
    limit: int


def situation(project: Project, viewed: str | None) -> Situation:
    """The subject is the `viewed` session, or else one at work, or else the latest one."""
    reader, folder = access(project).reader, access(project).folder
    where = """state IN ('queued', 'running', 'paused') AND +project = ?
               ORDER BY state = 'queued',
                   (SELECT max(rowid) FROM runs WHERE session = sessions.id)"""
    active = []
    for each in reader.where(Session, where, access(project).project):
        run = reader.first_where(Run, _LATEST, each.id)
        active.append(Active(sessions.summary(reader, each.id), run.prompt if run else ""))
    found = reader.first_where(Session, "id = ? AND agent != ?", viewed, NO_AGENT)
    if found is None and folder:
        here = [entry.session for entry in active if entry.session.folder == folder.id]
        latest = "folder = ? AND agent != ? ORDER BY updated_at DESC"
        found = here[0] if here else reader.first_where(Session, latest, folder.id, NO_AGENT)
    if found is None:
        return Situation(tuple(active))
    known = (entry.session for entry in active if entry.session.id == found.id)
    run = reader.first_where(Run, _LATEST, found.id)
    successor = "project = ? AND forked_from = ?"
    return Situation(
        tuple(active),
        next(known, None) or sessions.summary(reader, found.id),
        run,
        run if run and reader.find(Dispatch, run.id) else None,
        found.state == "failed"
        and bool(reader.first_where(Session, successor, found.project, found.id)),
    )


def usage(project: Project, session: str | None) -> list[Usage]:
    way_in = access(project)
    reader, limits = way_in.reader, load_config(way_in.home).limits
    running = occupancy.running(reader, way_in.project)
    opened = occupancy.open_sessions(reader, way_in.project)
    counts = {
        "runs_per_project": running.project,
        "runs_per_operator": running.operator,
        "sessions_per_project": opened.project,
        "sessions_per_operator": opened.operator,
    }
    if session:
        counts["ptys_per_session"] = way_in.client.call(CountPtys(session))
        counts["checkpoints_per_session"] = occupancy.checkpoints(reader, session)
    return [Usage(name, count, getattr(limits, name)) for name, count in counts.items()]
