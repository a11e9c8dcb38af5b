"""The rejections that wait for the end of a turn, or did."""

from ..model.rejections import Rejection, RejectionState
from .reader import Reader
from .transaction import Transaction

# A crash can come between applying a rejection and deleting its row.
_APPLIED = "id IN (SELECT id FROM operations WHERE done)"
_WAITING = f"state = 'waiting' AND NOT {_APPLIED}"


def waiting_rejections(reader: Reader, folder: str) -> list[Rejection]:
    """Oldest first."""
    return reader.where(Rejection, f"folder = ? AND {_WAITING} ORDER BY changed_at, rowid", folder)


def folders_with_waiting_rejections(reader: Reader) -> set[str]:
    return {folder for (folder,) in reader.rows(f"SELECT folder FROM rejections WHERE {_WAITING}")}


def failed_rejections(reader: Reader, folder: str) -> list[Rejection]:
    return reader.where(Rejection, "folder = ? AND state = 'failed' ORDER BY rowid", folder)


def rejection_to_cancel(reader: Reader, folder: str, id: str | None) -> Rejection | None:
    """This one, or the latest that no operation has followed, if it waits or wholly failed."""
    where = f"""folder = ?1 AND state != 'cancelled' AND NOT {_APPLIED} AND iif(?2 IS NULL,
        NOT EXISTS (SELECT 1 FROM operations o WHERE o.folder = ?1 AND done AND NOT undone
                    AND kind != 'undo' AND created_at > changed_at),
        id = ?2) ORDER BY changed_at DESC, rowid DESC"""
    return reader.first_where(Rejection, where, folder, id)


def rejection_to_redo(reader: Reader, folder: str) -> Rejection | None:
    """The one cancelled last, unless a new operation or an undo to redo has followed that."""
    where = """folder = ?1 AND state = 'cancelled' AND NOT EXISTS (SELECT 1 FROM operations o
        WHERE o.folder = ?1 AND done AND (reverses IS NULL OR (kind = 'undo' AND NOT undone))
            AND created_at > changed_at) ORDER BY changed_at DESC, rowid"""
    return reader.first_where(Rejection, where, folder)


def forget_past_rejections(tx: Transaction, folder: str) -> None:
    """Delete all that no longer wait."""
    tx.execute(f"DELETE FROM rejections WHERE folder = ? AND NOT ({_WAITING})", folder)


def forget_failed_rejections(tx: Transaction, folder: str) -> None:
    tx.delete(Rejection, folder=folder, state=RejectionState.FAILED)
