"""The rows that run contexts and progress measurements are built from."""

from ..model.encoded import RunRecord
from ..model.records import Folder, Message, Run, Session
from .folders import last_root
from .reader import Reader
from .rows import text

# A restore copies a conversation, and the copied calls must not count as new work.
_CALLS = """
SELECT m.*, c.agent FROM messages m JOIN conversations c ON c.id = m.conversation
WHERE m.run = ?1 AND m.role = 'call' AND m.seq > ?2
    AND (?3 IS NULL OR iif(m.subagent IS NULL, m.start < ?3, coalesce(m.at, '') <= ?4))
    AND NOT EXISTS (SELECT 1 FROM messages o WHERE o.id = m.id AND o.at IS m.at AND o.seq < m.seq)
ORDER BY m.seq
"""
# When sessions share a folder, one session's change can be in another's checkpoint.
_CHANGES = """
SELECT c.path, iif(k.project = (SELECT project FROM sessions WHERE id = ?2), NULL, k.folder)
FROM checkpoints k CROSS JOIN changes c ON c.checkpoint = k.id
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


def new_calls(reader: Reader, run: str, after: int, end: int | None, at: str | None) -> list[Call]:
    """A run's tool calls after the `seq` `after`, up to the position `end` and the time `at`."""
    return reader.query(Call, _CALLS, run, after, end, at)


def last_seq(reader: Reader, run: str) -> int:
    return reader.value("SELECT max(seq) FROM checkpoints WHERE run = ?", run) or 0


def paths_changed(reader: Reader, run: Run, after: int, last: int) -> list[str]:
    """A path is absolute if it is in another project than the session's own."""
    rows = reader.rows(_CHANGES, run.id, run.session, after, last)
    others = {folder for _, folder in rows if folder}
    roots = {each: f"{last_root(reader.get(Folder, each))}/" for each in others}
    return [roots.get(folder, "") + text(path) for path, folder in rows]


def turns_and_tokens(reader: Reader, run: Run, until: str | None) -> tuple[int, int]:
    [(turns, tokens)] = reader.rows(_USAGE, run.session, run.id, until)
    return turns, tokens


def unarchived_records(reader: Reader, session: str, after_latest: int) -> list[RunRecord]:
    sql = """SELECT c.* FROM run_records c JOIN runs r ON r.id = c.run
             WHERE c.session = ? AND NOT c.archived ORDER BY r.rowid DESC LIMIT -1 OFFSET ?"""
    return reader.query(RunRecord, sql, session, after_latest)


def last_timer_checkpoint_at(reader: Reader, run: str) -> str | None:
    sql = "SELECT max(created_at) FROM checkpoints WHERE run = ? AND kind = 'timer'"
    return reader.value(sql, run) or None


def last_measurement_number(reader: Reader, session: Session) -> int:
    """A session that continues a failed or ended session continues its numbering too."""
    sql = """SELECT max(number) FROM progress_records WHERE session IN (?1, (
        SELECT id FROM sessions WHERE id = ?2 AND folder = ?3 AND state IN ('failed', 'ended')))"""
    return reader.value(sql, session.id, session.forked_from, session.folder) or 0


def recently_measured_sessions(reader: Reader, most: int) -> list[str]:
    where = "id IN (SELECT session FROM progress_records) ORDER BY updated_at DESC LIMIT ?"
    return [session.id for session in reader.where(Session, where, most)]


def progress_records(reader: Reader, session: str) -> list[tuple[int, str, bytes]]:
    sql = "SELECT number, at, data FROM progress_records WHERE session = ? ORDER BY number"
    return [(number, at, data) for number, at, data in reader.rows(sql, session)]
