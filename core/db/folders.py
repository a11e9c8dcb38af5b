"""Working folders and their projects."""

from pathlib import Path

from ..model.records import Checkpoint, Gap
from .reader import Reader
from .rows import text


def first_root(reader: Reader, project: str) -> Path:
    """A project's forks share its store, so the settings in its first folder have the say."""
    sql = "SELECT root FROM folders WHERE project = ? ORDER BY rowid LIMIT 1"
    return Path(text(reader.value(sql, project)))


def purged_paths(reader: Reader, project: str) -> tuple[str, ...]:
    sql = "SELECT path FROM purges WHERE project = ? ORDER BY path"
    return tuple(text(path) for (path,) in reader.rows(sql, project))


def head_of(reader: Reader, folder: str) -> Checkpoint | None:
    return reader.first_where(Checkpoint, "id = (SELECT head FROM folders WHERE id = ?)", folder)


def latest_seq(reader: Reader) -> int:
    return reader.value("SELECT max(seq) FROM checkpoints") or 0


def open_gaps(reader: Reader, folder: str | None) -> list[Gap]:
    """Those that no checkpoint has followed yet."""
    return reader.where(Gap, "folder IS ? AND checkpoint IS NULL", folder)


def all_gaps(reader: Reader, folder: str | None) -> list[Gap]:
    """The folder's and those of no known folder, latest first."""
    return reader.where(Gap, "folder IS ? OR folder IS NULL ORDER BY at DESC", folder)
