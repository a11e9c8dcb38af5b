"""Finding sessions, and summing them up."""

from ..model.errors import NotFoundError
from ..model.records import Conversation, Session, short
from ..model.reports import SessionSummary
from .reader import Reader

_SUMMARIES = """
SELECT s.*, f.root,
    (SELECT count(*) FROM runs WHERE session = s.id) AS turns,
    (SELECT count(DISTINCT path) FROM changes WHERE author = s.id) AS files_changed,
    (SELECT waiting FROM dispatches WHERE session = s.id AND waiting IS NOT NULL) AS waiting,
    json_object(
        'input', coalesce(sum(m.input), 0), 'output', coalesce(sum(m.output), 0),
        'cache_read', coalesce(sum(m.cache_read), 0), 'cache_write', coalesce(sum(m.cache_write), 0)
    ) AS tokens,
    iif(count(m.id) = count(m.cost_usd), round(total(m.cost_usd), 9), NULL) AS cost_usd,
    coalesce(max(m.estimated AND m.cost_usd IS NOT NULL), 0) AS cost_estimated
FROM sessions s JOIN folders f ON f.id = s.folder LEFT JOIN model_calls m ON m.session = s.id
WHERE {} GROUP BY s.id ORDER BY s.updated_at DESC, s.rowid DESC
"""


def summaries(reader: Reader, project: str | None) -> list[SessionSummary]:
    """One project's sessions or, given None, every project's. The latest comes first."""
    if project is None:
        return reader.query(SessionSummary, _SUMMARIES.format("1"))
    return reader.query(SessionSummary, _SUMMARIES.format("s.project = ?"), project)


def summary(reader: Reader, session: str) -> SessionSummary:
    return reader.query(SessionSummary, _SUMMARIES.format("s.id = ?"), session)[0]


def find_session(reader: Reader, name: str) -> Session:
    """The session with this id or prefix, or the one that holds this id of the agent's."""
    found = reader.where(Session, "id >= ?1 AND id < ?1 || char(127) LIMIT 4", name) if name else []
    if len(found) == 1:
        return found[0]
    if found:
        examples = ", ".join(short(session.id) for session in found)
        raise NotFoundError(f"'{name}' is ambiguous: {examples}.", "Give more of the id.")
    if conversation := reader.first_where(Conversation, "native_id = ? ORDER BY rowid DESC", name):
        return reader.get(Session, conversation.session)
    raise NotFoundError(f"There is no session '{name}'.", "`turntree sessions` lists them.")
