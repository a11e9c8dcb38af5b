"""What the main database knows of a folder's guard store."""

from .reader import Reader


def latest_guard_mark(reader: Reader, folder: str) -> int | None:
    sql = "SELECT guard_mark FROM checkpoints WHERE folder = ? ORDER BY seq DESC LIMIT 1"
    mark: int | None = reader.value(sql, folder)
    return mark
