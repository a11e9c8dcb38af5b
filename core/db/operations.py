"""turntree's own changes to a folder, and the order in which they are undone and redone."""

from ..model.records import Checkpoint, Operation
from .reader import Reader


def finished_operations(reader: Reader, folder: str) -> list[Operation]:
    """The folder's completed operations, latest first."""
    return reader.where(Operation, "folder = ? AND done ORDER BY rowid DESC", folder)


def next_to_undo(reader: Reader, folder: str) -> Operation | None:
    where = "folder = ? AND done AND NOT undone AND kind != 'undo' ORDER BY rowid DESC"
    return reader.first_where(Operation, where, folder)


def next_to_redo(reader: Reader, folder: str) -> Operation | None:
    """The latest undo that has not been redone, unless a new operation has followed it."""
    where = """folder = ? AND done AND (reverses IS NULL OR (kind = 'undo' AND NOT undone))
               ORDER BY rowid DESC"""
    latest = reader.first_where(Operation, where, folder)
    return latest if latest and latest.kind == "undo" else None


def origin_of(reader: Reader, operation: Operation) -> Operation:
    """The change that a chain of undos and redos began with."""
    while operation.reverses:
        operation = reader.get(Operation, operation.reverses)
    return operation


def result_of(reader: Reader, operation: Operation) -> Checkpoint | None:
    """The first checkpoint that contains the operation's changes."""
    where = "parent = ? AND created_at >= ? ORDER BY seq"
    return reader.first_where(Checkpoint, where, operation.safety, operation.created_at)


def latest_operation(reader: Reader, folder: str) -> Operation | None:
    return reader.first_where(Operation, "folder = ? AND done ORDER BY rowid DESC", folder)


def operations_since(reader: Reader, folder: str, time: str) -> list[Operation]:
    """The folder's completed operations after a time, oldest first."""
    where = "folder = ? AND done AND created_at > ? ORDER BY rowid"
    return reader.where(Operation, where, folder, time)
