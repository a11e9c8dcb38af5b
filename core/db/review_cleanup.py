"""Erasing what the review knows of purged files and deleted sessions."""

from collections.abc import Callable

from msgspec.structs import replace

from ..model.rejections import Rejection
from ..model.review import Acceptance, ChangedLines
from .transaction import Transaction

_IN_PROJECT = "folder IN (SELECT id FROM folders WHERE project = ?)"


def erase_reviewed_lines(
    tx: Transaction, project: str, goes: Callable[[ChangedLines], bool]
) -> None:
    """A waiting rejection keeps such a hunk, without its lines, and so reports it as not done."""
    for acceptance in tx.where(Acceptance, _IN_PROJECT, project):
        if goes(acceptance.lines):
            tx.delete(Acceptance, id=acceptance.id)
    for rejection in tx.where(Rejection, _IN_PROJECT, project):
        hunks = [replace(e, lines=()) if any(map(goes, e.lines)) else e for e in rejection.hunks]
        tx.update(Rejection, rejection.id, hunks=hunks)
    # All of them, as a quotation names neither its session nor its file's other names.
    tx.execute(f"UPDATE operations SET rejected = '[]' WHERE {_IN_PROJECT}", project)
