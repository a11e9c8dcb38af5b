"""The prompts that wait to go with a session's next prompt."""

from ..model.records import Session
from ..model.states import FINISHED
from ..model.waiting import WaitingPrompt
from .reader import Reader
from .transaction import Transaction

_FINISHED = f"state IN {tuple(map(str, FINISHED))}"


def waiting_for(reader: Reader, session: str) -> list[WaitingPrompt]:
    """A session's, with those of the failed or ended sessions that it continues. Oldest first."""
    where = f"""run IS NULL AND session IN (
        WITH RECURSIVE line(id) AS (
            SELECT ? UNION SELECT earlier.id FROM line JOIN sessions s USING (id)
            JOIN sessions earlier ON earlier.id = s.forked_from AND earlier.folder = s.folder
            WHERE earlier.{_FINISHED})
        SELECT id FROM line) ORDER BY rowid"""
    return reader.where(WaitingPrompt, where, session)


def waiting_in(reader: Reader, project: str | None) -> list[WaitingPrompt]:
    where = "run IS NULL AND session IN (SELECT id FROM sessions WHERE project = ?) ORDER BY rowid"
    return reader.where(WaitingPrompt, where, project)


def continuation_of(reader: Reader, session: Session) -> Session:
    """The session or, if it has failed or ended, the latest one that continues it."""
    where = "project = ? AND folder = ? AND agent = ? AND forked_from = ? ORDER BY rowid DESC"
    same = session.project, session.folder, session.agent, session.id
    later = reader.first_where(Session, where, *same) if session.state in FINISHED else None
    return continuation_of(reader, later) if later else session


def model_answered(reader: Reader, run: str) -> bool:
    sql = """SELECT 1 FROM runs r JOIN conversations c USING (session)
             JOIN messages m ON m.conversation = c.id AND +m.run = r.id
             WHERE r.id = ? AND m.role IN ('reply', 'thinking', 'call') LIMIT 1"""
    return bool(reader.value(sql, run))


def wait_again_if_unanswered(tx: Transaction, run: str) -> None:
    if tx.first(WaitingPrompt, run=run) and not model_answered(tx, run):
        tx.update_all(WaitingPrompt, {"run": run}, run=None)
