"""Finding sessions, and summing them up."""

from ..model.errors import NotFoundError
from ..model.records import NO_AGENT, Conversation, Run, Session, short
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


def sessions_of(reader: Reader, project: str) -> list[Session]:
    """The oldest first."""
    return reader.where(Session, "project = ? ORDER BY rowid", project)


def sessions_starting(reader: Reader, project: str, prefix: str, limit: int) -> list[Session]:
    where = "project = ? AND instr(id, ?) = 1 ORDER BY updated_at DESC LIMIT ?"
    return reader.where(Session, where, project, prefix, limit)


def any_session_starts(reader: Reader, prefix: str) -> bool:
    return bool(reader.value("SELECT 1 FROM sessions WHERE instr(id, ?) = 1", prefix))


def any_session_at_work(reader: Reader) -> bool:
    return bool(reader.value("SELECT 1 FROM sessions WHERE state IN ('running', 'paused')"))


def agent_session(reader: Reader, session: str | None) -> Session | None:
    """The session, unless it is a project's own, which has no agent."""
    return reader.first_where(Session, "id = ? AND agent != ?", session, NO_AGENT)


def latest_agent_session(reader: Reader, folder: str | None) -> Session | None:
    """The one that a prompt to this folder continues."""
    where = "folder = ? AND agent != ? ORDER BY updated_at DESC, rowid DESC"
    return reader.first_where(Session, where, folder, NO_AGENT)


def latest_run(reader: Reader, session: str) -> Run | None:
    return reader.first_where(Run, "session = ? ORDER BY rowid DESC", session)


def prompt_at(reader: Reader, session: str, time: str) -> str | None:
    where = "session = ? AND created_at <= ? ORDER BY rowid DESC"
    run = reader.first_where(Run, where, session, time)
    return run.prompt if run else None


def last_prompt_and_erasure(reader: Reader, folder: str | None, agent: str) -> list[str | None]:
    """When an agent's prompt was last recorded here, and when any session was last erased."""
    sql = """SELECT max(r.created_at) FROM runs r JOIN sessions s ON s.id = r.session
             WHERE s.folder = ? AND s.agent = ?"""
    return [reader.value(sql, folder, agent), reader.value("SELECT max(erased_at) FROM cleanups")]


def unsent_runs(reader: Reader, session: str) -> tuple[int, str | None]:
    """How many runs could not be posted to the context server, and one of the errors."""
    sql = """SELECT count(*), max(o.error) FROM outbox o JOIN runs r ON r.id = o.run
             WHERE r.session = ? AND o.error IS NOT NULL"""
    [(count, error)] = reader.rows(sql, session)
    return count, error
