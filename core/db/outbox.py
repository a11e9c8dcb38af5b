"""The runs whose latest context the server lacks. A run's `revision` rises with each change."""

from .reader import Reader
from .transaction import Transaction


def add(tx: Transaction, run: str) -> None:
    sql = """INSERT INTO outbox (run) VALUES (?)
             ON CONFLICT (run) DO UPDATE SET revision = revision + 1, rejected = 0"""
    tx.execute(sql, run)


def waiting(reader: Reader) -> list[tuple[str, int]]:
    sql = """SELECT o.run, o.revision FROM outbox o JOIN runs r ON r.id = o.run
             WHERE NOT o.rejected ORDER BY r.rowid"""
    return [(run, revision) for run, revision in reader.rows(sql)]


def has_rejections(reader: Reader) -> bool:
    return bool(reader.value("SELECT 1 FROM outbox WHERE rejected"))


def forget_rejections(tx: Transaction) -> None:
    tx.execute("UPDATE outbox SET rejected = 0")


def note_attempt(
    tx: Transaction, run: str, revision: int, problem: str | None, rejected: bool
) -> None:
    if problem is None:
        tx.execute("DELETE FROM outbox WHERE run = ? AND revision = ?", run, revision)
    elif rejected:
        sql = "UPDATE outbox SET rejected = revision = ?, error = ? WHERE run = ?"
        tx.execute(sql, revision, problem, run)
    else:
        tx.execute("UPDATE outbox SET error = ? WHERE NOT rejected", problem)


def unsent_runs(reader: Reader, session: str) -> tuple[int, str | None]:
    """How many runs could not be posted to the context server, and one of the errors."""
    sql = """SELECT count(*), max(o.error) FROM outbox o JOIN runs r ON r.id = o.run
             WHERE r.session = ? AND o.error IS NOT NULL"""
    [(count, error)] = reader.rows(sql, session)
    return count, error
