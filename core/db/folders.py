"""Working folders, their projects and forks, and the gaps in their recording."""

from pathlib import Path

from ..model.errors import NotFoundError
from ..model.records import Checkpoint, Folder, Gap
from .branches import unused_branch_name
from .checkpoints import head_of
from .reader import Reader
from .rows import text


def first_root(reader: Reader, project: str) -> Path:
    """The project's first folder. Forks share its store, so its settings apply to all."""
    if folders := folders_of(reader, project):
        return last_root(folders[0])
    raise NotFoundError(f"There is no project '{project}'.")


def purged_paths(reader: Reader, project: str) -> tuple[str, ...]:
    """Those inside the project."""
    return tuple(path for path in all_purged_paths(reader, project) if not path.startswith("/"))


def all_purged_paths(reader: Reader, project: str) -> tuple[str, ...]:
    """With the absolute paths of files that were guarded outside the project."""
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
    return reader.where(Folder, "project = ? ORDER BY origin IS NOT NULL, rowid", project)


def recorded_folders(reader: Reader, roots: list[str]) -> list[Folder]:
    """The folders at these roots that have a head, which excludes those with only imports."""
    where = f"head IS NOT NULL AND root IN ({', '.join('?' * len(roots))})"
    return reader.where(Folder, where, *roots)


def displaced_root(folder: Folder) -> str:
    """The `root` that a folder is stored with once another folder has taken its path."""
    return f"{last_root(folder)} (deleted, {folder.id})"


def last_root(folder: Folder) -> Path:
    """Where a folder is or, if another has taken its path, where it was."""
    return Path(folder.root.removesuffix(f" (deleted, {folder.id})"))


def folders_once_at(reader: Reader, root: str) -> list[Folder]:
    """The folder at a root, and then those that had it before, the latest first."""
    where = """root = ?1 OR (root = ?1 || ' (deleted, ' || id || ')' AND head IS NOT NULL)
               ORDER BY root = ?1 DESC, rowid DESC"""
    return reader.where(Folder, where, root)


def worktree_branch(reader: Reader, worktree: Folder) -> tuple[Checkpoint | None, str]:
    """The parent of a worktree's first checkpoint, and the name of the branch that it begins."""
    head = head_of(reader, worktree.origin or "")
    name = unused_branch_name(reader, worktree.project, last_root(worktree).name)
    return head if head and head.snapshot else None, name


def every_project(reader: Reader) -> list[str]:
    return [project for (project,) in reader.rows("SELECT DISTINCT project FROM folders")]


def off_limits(reader: Reader, folder: Folder | None) -> list[Path]:
    """The folders that an agent here must not enter: for a fork, the project's other folders."""
    if folder is None or not folder.is_fork:
        return []
    others = folders_of(reader, folder.project)
    roots = (Path(each.root) for each in others if each.is_fork or each.origin != folder.id)
    return [root for root in roots if not Path(folder.root).is_relative_to(root)]
