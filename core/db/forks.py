"""A project's working folders: the original, and the forks that were made of it."""

from pathlib import Path

from ..model.records import Checkpoint, Folder
from .reader import Reader


def folders_of(reader: Reader, project: str) -> list[Folder]:
    """The original first."""
    return reader.where(Folder, "project = ? ORDER BY rowid", project)


def recorded_folders(reader: Reader, roots: list[str]) -> list[Folder]:
    """A session that was imported from a wide folder does not make that folder a project."""
    where = f"head IS NOT NULL AND root IN ({', '.join('?' * len(roots))})"
    return reader.where(Folder, where, *roots)


def every_project(reader: Reader) -> list[str]:
    return [project for (project,) in reader.rows("SELECT DISTINCT project FROM folders")]


def off_limits(reader: Reader, folder: Folder | None) -> list[Path]:
    """Where an agent in this folder must not go: from a fork, into any other of the project."""
    if folder is None or folder.origin is None:
        return []
    roots = (Path(other.root) for other in folders_of(reader, folder.project))
    return [root for root in roots if not Path(folder.root).is_relative_to(root)]


def start_of(reader: Reader, fork: str) -> Checkpoint | None:
    """A fork's first checkpoint, which its own changes are measured from."""
    where = "project = (SELECT project FROM folders WHERE id = ?1) AND folder = ?1 ORDER BY seq"
    return reader.first_where(Checkpoint, where, fork)


def spending(reader: Reader, folder: str, since: str) -> tuple[float | None, bool, int]:
    """The cost of a folder's sessions since a time, whether that is an estimate, and the turns."""
    here = "session IN (SELECT id FROM sessions WHERE folder = ?1)"
    sql = f"""SELECT iif(count(*) = count(cost_usd), total(cost_usd), NULL), max(estimated),
                  (SELECT count(*) FROM runs WHERE {here} AND created_at > ?2)
              FROM model_calls WHERE {here} AND coalesce(at, ?2) >= ?2"""
    [(cost, estimated, turns)] = reader.rows(sql, folder, since)
    return cost, bool(estimated), turns
