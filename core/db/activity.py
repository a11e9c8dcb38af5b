"""Which of a project's sessions are at work or queued, and how one of them stands."""

from typing import NamedTuple

from ..model.records import Dispatch, Folder, Run, Session
from ..model.reports import SessionSummary
from .reader import Reader
from .sessions import agent_session, latest_agent_session, latest_run, summary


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


def situation(reader: Reader, folder: Folder | None, viewed: str | None) -> Situation:
    """The subject is the `viewed` session, or else one at work, or else the latest one."""
    where = """state IN ('queued', 'running', 'paused') AND +project = ?
               ORDER BY state = 'queued',
                   (SELECT max(rowid) FROM runs WHERE session = sessions.id)"""
    active = []
    for each in reader.where(Session, where, folder and folder.project):
        run = latest_run(reader, each.id)
        active.append(Active(summary(reader, each.id), run.prompt if run else ""))
    found = agent_session(reader, viewed)
    if found is None and folder:
        here = [entry.session for entry in active if entry.session.folder == folder.id]
        found = here[0] if here else latest_agent_session(reader, folder.id)
    if found is None:
        return Situation(tuple(active))
    known = (entry.session for entry in active if entry.session.id == found.id)
    run = latest_run(reader, found.id)
    return Situation(
        tuple(active),
        next(known, None) or summary(reader, found.id),
        run,
        run if run and reader.find(Dispatch, run.id) else None,
        found.state == "failed"
        and bool(reader.first(Session, project=found.project, forked_from=found.id)),
    )
