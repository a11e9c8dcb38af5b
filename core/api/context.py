"""What a session's runs did, and how it has progressed."""

from contextlib import suppress

from ..context.model import ContextReply
from ..context.progress import Summary, summarise
from ..context.prompt import reply_for
from ..context.sessions import read_session
from ..errors import DaemonError
from ..timeline.sessions import find_session
from .access import SETTLE_SECONDS, access
from .project import Project


def session_context(project: Project, session: str) -> ContextReply:
    reader = access(project).reader
    reading = read_session(reader, find_session(reader, session).id)
    return reply_for(reading.context, "cli", reading.warnings)


def session_summary(project: Project, session: str) -> Summary:
    reader = access(project).reader
    found = find_session(reader, session)
    with suppress(DaemonError):  # what has been measured so far is still worth showing
        access(project).client.ask("settle_context", timeout=SETTLE_SECONDS)
    return summarise(reader, found.id)
