"""Working folders and their projects."""

from pathlib import Path

from .reader import Reader
from .rows import text


def first_root(reader: Reader, project: str) -> Path:
    """A project's forks share its store, so the settings in its first folder have the say."""
    sql = "SELECT root FROM folders WHERE project = ? ORDER BY rowid LIMIT 1"
    return Path(text(reader.value(sql, project)))


def purged_paths(reader: Reader, project: str) -> tuple[str, ...]:
    sql = "SELECT path FROM purges WHERE project = ? ORDER BY path"
    return tuple(text(path) for (path,) in reader.rows(sql, project))
