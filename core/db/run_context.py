"""The rows that a run's context is built from."""

from ..model.records import Message, ModelCall, Run
from .reader import Reader
from .rows import text

# Going back copies a conversation, and the copies of its calls are not new work.
_CALLS = """
SELECT m.*, c.agent FROM messages m JOIN conversations c ON c.id = m.conversation
WHERE m.run = ?1 AND m.role = 'call' AND m.seq > ?2
    AND (?3 IS NULL OR iif(m.subagent IS NULL, m.start < ?3, coalesce(m.at, '') <= ?4))
    AND NOT EXISTS (SELECT 1 FROM messages o WHERE o.id = m.id AND o.at IS m.at AND o.seq < m.seq)
ORDER BY m.seq
"""
# Where sessions share a folder, one's change can land in another's checkpoint.
_CHANGES = """
SELECT c.path FROM checkpoints k CROSS JOIN changes c ON c.checkpoint = k.id
WHERE k.seq > max(?3, (SELECT min(seq) - 1 FROM checkpoints WHERE run = ?1)) AND k.seq <= ?4
    AND +c.author = ?2
ORDER BY k.seq
"""
_USAGE = """
SELECT count(*), coalesce(sum(input + output + cache_read + cache_write), 0) FROM model_calls
WHERE session = ?1 AND run = ?2 AND (?3 IS NULL OR at <= ?3)
"""


class Call(Message, frozen=True, kw_only=True):
    seq: int
    agent: str


def started_runs(reader: Reader, session: str, after: str | None = None) -> list[Run]:
    """A session's runs in order, less any that never left the queue."""
    where = """session = ? AND started_at IS NOT NULL
               AND rowid > coalesce((SELECT rowid FROM runs WHERE id = ?), 0) ORDER BY rowid"""
    return reader.where(Run, where, session, after)


def request_of(reader: Reader, run: Run) -> str:
    """The prompt that began a run's task. A run that resumes it has another."""
    first = reader.first_where(Run, "task = ? ORDER BY rowid", run.task)
    return (first or run).prompt


def earlier_runs_of_task(reader: Reader, run: Run) -> list[Run]:
    """Those that other sessions started."""
    where = """task = ? AND session != ? AND started_at IS NOT NULL
               AND rowid < (SELECT rowid FROM runs WHERE id = ?) ORDER BY rowid"""
    return reader.where(Run, where, run.task, run.session, run.id)


def new_calls(reader: Reader, run: str, after: int, end: int | None, at: str | None) -> list[Call]:
    """The tool calls after a message's `seq`, up to a position in the transcript and its time."""
    return reader.query(Call, _CALLS, run, after, end, at)


def last_seq(reader: Reader, run: str) -> int:
    return reader.value("SELECT max(seq) FROM checkpoints WHERE run = ?", run) or 0


def paths_changed(reader: Reader, run: Run, after: int, last: int) -> list[str]:
    return [text(path) for (path,) in reader.rows(_CHANGES, run.id, run.session, after, last)]


def turns_and_tokens(reader: Reader, run: Run, until: str | None) -> tuple[int, int]:
    [(turns, tokens)] = reader.rows(_USAGE, run.session, run.id, until)
    return turns, tokens


def timed_model_calls(reader: Reader, session: str) -> list[ModelCall]:
    where = "session = ? AND run IS NOT NULL AND at > '' ORDER BY at"
    return reader.where(ModelCall, where, session)
