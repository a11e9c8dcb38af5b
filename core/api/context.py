"""What a session's runs did, and how it has progressed."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ..db.sessions import find_session
from ..features.context.progress import Summary, summarise
from ..features.context.prompt import reply_for
from ..features.context.requests import StoreContexts
from ..features.context.sessions import read_session
from ..features.sharing.requests import AdoptSession
from ..model.context import ContextReply
from ..model.errors import ConfigError, DaemonError, NotFoundError
from ..text import plural
from .access import SETTLE_SECONDS, Access, Connected, access

if TYPE_CHECKING:
    from ..features.sharing.context_client import ContextClient

_UNSENT = """SELECT count(*), max(o.error) FROM outbox o JOIN runs r ON r.id = o.run
             WHERE r.session = ? AND o.error IS NOT NULL"""


def session_context(project: Connected, session: str, *, from_server: bool = False) -> ContextReply:
    """From this machine's store or, if that never saw the session, from the context server."""
    reach = access(project)
    known = _known_here(reach, session)
    if known is None or from_server:
        client = _client(reach)
        return client.context(known or client.find(session))
    reading = read_session(reach.reader, known)
    [(unsent, cause)] = reach.reader.rows(_UNSENT, known)
    if unsent and reach.config.server.url:
        reading.warnings.append(f"The server lacks the latest of {plural(unsent, 'run')}. {cause}")
    return reply_for(reading.context, "cli", reading.warnings)


def session_to_resume(project: Connected, session: str) -> str:
    """The session's id. One that only the context server knows is first taken up here."""
    reach = access(project)
    if known := _known_here(reach, session):
        return known
    client = _client(reach)
    deployment = client.find(session)
    if contexts := client.runs(deployment):
        return reach.call(AdoptSession(deployment, contexts))
    raise NotFoundError(f"The context server has no runs of session '{session}'.")


def session_summary(project: Connected, session: str) -> Summary:
    reach = access(project)
    found = find_session(reach.reader, session)
    with suppress(DaemonError):  # what has been measured so far is still worth showing
        reach.client.ask(StoreContexts(), reach.root, timeout=SETTLE_SECONDS)
    return summarise(reach.reader, found.id)


def _known_here(reach: Access, session: str) -> str | None:
    """None if the context server is to be asked."""
    reach.catch_up()
    try:
        return find_session(reach.reader, session).id
    except NotFoundError:
        ambiguous = reach.reader.value("SELECT 1 FROM sessions WHERE instr(id, ?) = 1", session)
        if ambiguous or not reach.config.server.url:
            raise
    return None


def _client(reach: Access) -> "ContextClient":
    from ..features.sharing.context_client import ContextClient  # urllib is slow to import

    if not reach.config.server.url:
        raise ConfigError("No context server is set.", f"Set server.url in {reach.home.config}.")
    return ContextClient(reach.config.server)
