"""The rows that a shared session is made from."""

from ..model.records import Change, Checkpoint, Conversation, ModelCall, Run
from .reader import Reader

_PER_CHECKPOINT = (
    "SELECT t.* FROM checkpoints c JOIN {} t ON t.checkpoint = c.id WHERE c.session = ?"
)


def checkpoints_as_inserted(reader: Reader, session: str) -> list[Checkpoint]:
    return reader.where(Checkpoint, "session = ? ORDER BY rowid", session)


def runs_as_inserted(reader: Reader, session: str) -> list[Run]:
    return reader.where(Run, "session = ? ORDER BY rowid", session)


def model_calls(reader: Reader, session: str) -> list[ModelCall]:
    return reader.where(ModelCall, "session = ? ORDER BY at", session)


def changes(reader: Reader, session: str) -> list[Change]:
    return reader.query(Change, _PER_CHECKPOINT.format("changes"), session)


def state_records(reader: Reader, session: str) -> dict[str, bytes]:
    """By checkpoint, still compressed."""
    rows = reader.rows(_PER_CHECKPOINT.format("state_records"), session)
    return {row["checkpoint"]: row["data"] for row in rows}


def progress_records(reader: Reader, session: str) -> list[tuple[int, str, bytes]]:
    sql = "SELECT number, at, data FROM progress_records WHERE session = ? ORDER BY number"
    return [(number, at, data) for number, at, data in reader.rows(sql, session)]


def conversations_used(reader: Reader, session: str) -> list[Conversation]:
    """The session's own, and any other that its checkpoints point into."""
    used = "session = ?1 OR id IN (SELECT conversation FROM checkpoints WHERE session = ?1)"
    return reader.where(Conversation, f"{used} ORDER BY rowid", session)


def run_starts(reader: Reader, conversation: str) -> list[tuple[int, str]]:
    """Where each run's messages begin in the transcript, in order."""
    sql = """SELECT min(start), run FROM messages WHERE conversation = ? AND subagent IS NULL
             AND run IS NOT NULL GROUP BY run ORDER BY 1"""
    return [(start, run) for start, run in reader.rows(sql, conversation)]


def project_conversations(reader: Reader, project: str) -> list[Conversation]:
    where = "session IN (SELECT id FROM sessions WHERE project = ?)"
    return reader.where(Conversation, where, project)


def project_snapshots(reader: Reader, project: str) -> list[str]:
    sql = """SELECT snapshot FROM checkpoints WHERE project = ?1 UNION
             SELECT base FROM checkpoints WHERE project = ?1 UNION
             SELECT snapshot FROM adoptions
             WHERE folder IN (SELECT id FROM folders WHERE project = ?1)"""
    return [snapshot for (snapshot,) in reader.rows(sql, project) if snapshot]
