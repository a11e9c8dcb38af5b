"""The order in which turntree's own changes are undone and redone."""

from ..model.records import Operation
from .reader import Reader


def finished_operations(reader: Reader, folder: str) -> list[Operation]:
    """The latest first."""
    return reader.where(Operation, "folder = ? AND done ORDER BY rowid DESC", folder)


def next_to_undo(reader: Reader, folder: str) -> Operation | None:
    where = "folder = ? AND done AND NOT undone AND kind != 'undo' ORDER BY rowid DESC"
    return reader.first_where(Operation, where, folder)


def next_to_redo(reader: Reader, folder: str) -> Operation | None:
    """The latest undo that stands, unless a fresh change has been made since."""
    where = """folder = ? AND done AND (reverses IS NULL OR (kind = 'undo' AND NOT undone))
               ORDER BY rowid DESC"""
    latest = reader.first_where(Operation, where, folder)
    return latest if latest and latest.kind == "undo" else None


def origin_of(reader: Reader, operation: Operation) -> Operation:
    """The change that a chain of undos and redos began with."""
    while operation.reverses:
        operation = reader.get(Operation, operation.reverses)
    return operation
