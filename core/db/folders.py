"""Working folders, their projects and forks, and the gaps in their recording."""

from pathlib import Path

from ..model.records import Folder, Gap
from .reader import Reader
from .rows import text


def first_root(reader: Reader, project: str) -> Path:
    """The project's first folder. Forks share its store, so its settings apply to all."""
    sql = "SELECT root FROM folders WHERE project = ? ORDER BY rowid LIMIT 1"
    return Path(text(reader.value(sql, project)))


def purged_paths(reader: Reader, project: str) -> tuple[str, ...]:
    sql = "SELECT path FROM purges WHERE project = ? ORDER BY path"
    return tuple(text(path) for (path,) in reader.rows(sql, project))


def open_gaps(reader: Reader, folder: str | None) -> list[Gap]:
    """The folder's gaps that no checkpoint has followed yet."""
    return reader.where(Gap, "folder IS ? AND checkpoint IS NULL", folder)


def all_gaps(reader: Reader, folder: str | None) -> list[Gap]:
    """The folder's gaps and the gaps with no known folder, latest first."""
    return reader.where(Gap, "folder IS ? OR folder IS NULL ORDER BY at DESC", folder)


def folders_of(reader: Reader, project: str) -> list[Folder]:
    """A project's folders, the original first."""
    return reader.where(Folder, "project = ? ORDER BY rowid", project)


def recorded_folders(reader: Reader, roots: list[str]) -> list[Folder]:
    """The folders at these roots that have a head, which excludes those with only imports."""
    where = f"head IS NOT NULL AND root IN ({', '.join('?' * len(roots))})"
    return reader.where(Folder, where, *roots)


def every_project(reader: Reader) -> list[str]:
    return [project for (project,) in reader.rows("SELECT DISTINCT project FROM folders")]


def off_limits(reader: Reader, folder: Folder | None) -> list[Path]:
    """The folders that an agent here must not enter: for a fork, the project's other folders."""
    if folder is None or folder.origin is None:
        return []
    roots = (Path(other.root) for other in folders_of(reader, folder.project))
    return [root for root in roots if not Path(folder.root).is_relative_to(root)]
