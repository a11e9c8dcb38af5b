"""What agents did that a review of the recorded files cannot show."""

from ..model.records import Change, Checkpoint
from .reader import Reader

# Accepting something says that the user has seen the turns up to that one.
_UNSEEN = """c.folder = ?1 AND c.to_review AND c.session = coalesce(?2, c.session)
    AND c.seq > (SELECT coalesce(max(seq), 0) FROM checkpoints WHERE run IN (
        SELECT json_extract(lines, '$.run') FROM acceptances WHERE folder = ?1 AND NOT undone))"""
_BY_AGENT = "c.kind IN ('step', 'turn', 'timer') AND c.run IS NOT NULL"


def steps_with_losses(reader: Reader, folder: str, session: str | None) -> list[Checkpoint]:
    """Agents' steps since the last accepted turn, the latest first."""
    sql = f"""SELECT * FROM checkpoints c WHERE losses != '[]' AND {_BY_AGENT} AND {_UNSEEN}
              ORDER BY seq DESC"""
    return reader.query(Checkpoint, sql, folder, session)


def unrecorded_changes(reader: Reader, folder: str, session: str | None) -> list[Change]:
    """The files that agents took out of the record since then, as by making them too large."""
    sql = f"""SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
              WHERE h.status = 'skipped' AND h.author = c.session AND {_UNSEEN} ORDER BY seq DESC"""
    return reader.query(Change, sql, folder, session)


def thinned_changes(reader: Reader, folder: str, session: str | None) -> list[Change]:
    """Agents' changes since then whose files thinning has dropped."""
    sql = f"""SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
              WHERE c.snapshot IS NULL AND h.author = c.session AND {_UNSEEN} ORDER BY seq DESC"""
    return reader.query(Change, sql, folder, session)


def after_gaps(reader: Reader, folder: str, session: str | None) -> list[Checkpoint]:
    """The checkpoints since then that follow a gap, the latest first."""
    sql = f"SELECT * FROM checkpoints c WHERE gap IS NOT NULL AND {_UNSEEN} ORDER BY seq DESC"
    return reader.query(Checkpoint, sql, folder, session)


def has_agents_changes(reader: Reader, folder: str) -> bool:
    """Whether there can be anything to review in the folder."""
    sql = """SELECT 1 FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
        WHERE c.folder = ? AND c.to_review AND h.author IN (SELECT id FROM sessions) LIMIT 1"""
    return bool(reader.value(sql, folder))
