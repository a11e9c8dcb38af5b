"""What the daemon works out afterwards: measurements, run contexts, costs and the search index."""

from collections.abc import Sequence

from ..model.records import RunRecord, Session
from . import rows
from .reader import Reader
from .search import SEARCHED
from .transaction import Transaction
from .usage import UNPRICED

INDEX_BATCH = 500


def last_timer_checkpoint_at(reader: Reader, run: str) -> str | None:
    sql = "SELECT max(created_at) FROM checkpoints WHERE run = ? AND kind = 'timer'"
    return reader.value(sql, run) or None


def first_start(reader: Reader, session: str) -> str | None:
    return reader.value("SELECT min(started_at) FROM runs WHERE session = ?", session) or None


def last_measurement_number(reader: Reader, session: Session) -> int:
    """A session that carries on a failed or ended one carries on its numbers too."""
    sql = """SELECT max(number) FROM progress_records WHERE session IN (?1, (
        SELECT id FROM sessions WHERE id = ?2 AND folder = ?3 AND state IN ('failed', 'ended')))"""
    return reader.value(sql, session.id, session.forked_from, session.folder) or 0


def recently_measured_sessions(reader: Reader, most: int) -> list[str]:
    where = "id IN (SELECT session FROM progress_records) ORDER BY updated_at DESC LIMIT ?"
    return [session.id for session in reader.where(Session, where, most)]


def unarchived_records(reader: Reader, session: str, after_latest: int) -> list[RunRecord]:
    sql = """SELECT c.* FROM run_records c JOIN runs r ON r.id = c.run
             WHERE c.session = ? AND NOT c.archived ORDER BY r.rowid DESC LIMIT -1 OFFSET ?"""
    return reader.query(RunRecord, sql, session, after_latest)


def use_price_table(tx: Transaction, version: str) -> None:
    """A new table may know the models that the last one did not."""
    if tx.value("SELECT version FROM price_table") != version:
        tx.execute("UPDATE model_calls SET estimated = 0 WHERE cost_usd IS NULL")
        tx.execute("UPDATE price_table SET version = ?", version)


def unpriced_models(reader: Reader) -> list[tuple[str, str | None]]:
    """Each with the day of its use."""
    sql = f"SELECT DISTINCT model, date(at) FROM model_calls WHERE {UNPRICED}"
    return [(rows.text(model), day) for model, day in reader.rows(sql)]


def price_calls(
    tx: Transaction, model: str, day: str | None, tiers: Sequence[Sequence[float]]
) -> None:
    """A tier is a least size of input, and four rates. With none, the cost stays unknown."""
    these = f"WHERE {UNPRICED} AND model = ?1 AND date(at) IS ?2"
    apply = f"""UPDATE model_calls SET estimated = 1,
        cost_usd = (input * ?4 + output * ?5 + cache_read * ?6 + cache_write * ?7) / 1e6
        {these} AND input + cache_read + cache_write > ?3"""
    for tier in reversed(tiers):
        tx.execute(apply, model, day, *tier)
    tx.execute(f"UPDATE model_calls SET estimated = 1 {these}", model, day)


def newest_message(reader: Reader) -> int:
    return reader.value("SELECT max(seq) FROM messages") or 0


def index_is_behind(reader: Reader) -> bool:
    sql = "SELECT stale OR reached < ? FROM search_progress"
    return bool(reader.value(sql, newest_message(reader)))


def index_some(tx: Transaction) -> None:
    """Do one short piece of the work."""
    if tx.value("SELECT stale FROM search_progress"):
        # A deletion only masks an entry, until the index is merged.
        tx.execute("INSERT INTO search_index (search_index) VALUES ('optimize')")
    batch = f"""(SELECT seq, role, text FROM messages
        WHERE seq > (SELECT reached FROM search_progress) ORDER BY seq LIMIT {INDEX_BATCH})"""
    searched = f"SELECT seq, text FROM {batch} WHERE role IN {SEARCHED}"
    tx.execute(f"INSERT INTO search_index (rowid, text) {searched}")
    last = f"SELECT coalesce(max(seq), reached) FROM {batch}"
    tx.execute(f"UPDATE search_progress SET stale = 0, reached = ({last})")
