"""How much of each limit is in use."""

from ..lifecycle.limits import Counts
from .reader import Reader

_DRIVEN = """SELECT count(*) FILTER (WHERE project = ?), count(*) FROM sessions s
             WHERE state IN ({}) AND id IN (SELECT session FROM dispatches WHERE {})"""


def open_sessions(reader: Reader, project: str) -> Counts:
    """The sessions that turntree has run and that are not over. Recorded ones do not count."""
    return Counts(
        *reader.rows(_DRIVEN.format("'idle', 'queued', 'running', 'paused'", 1), project)[0]
    )


def running(reader: Reader, project: str) -> Counts:
    unanswered = "response IS NULL AND NOT superseded"
    return Counts(*reader.rows(_DRIVEN.format("'running', 'paused'", unanswered), project)[0])


def checkpoints(reader: Reader, session: str) -> int:
    count: int = reader.value("SELECT count(*) FROM checkpoints WHERE session = ?", session)
    return count
