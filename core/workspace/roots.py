"""Finding a project's root. Every command needs it, so this runs no program and imports little."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..db.folders import recorded_folders
from ..db.reader import Reader
from ..model.config import Recording
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Folder
from ..text import legible_name
from .names import on_disk, real_path
from .worktrees import linked_git_folder, worktree_at


def find_root(cwd: Path, known: Iterable[Path]) -> Path:
    """The git top level, else the enclosing known project, else the folder itself.

    A linked worktree is a top level of its own. A repository of dotfiles in the home folder
    does not claim every folder below it.
    """
    cwd = real_path(cwd)
    enclosing = [cwd, *cwd.parents]
    for folder in enclosing:
        if is_repository(folder) and (folder == cwd or not _too_wide(folder)):
            return folder
    projects = set(known)
    return next((folder for folder in enclosing if folder in projects), cwd)


def repository_of(root: Path) -> Path | None:
    """The top of the repository that a project is, or that was made around it."""
    top = root if is_repository(root) else find_root(root, ())
    return top if is_repository(top) else None


def root_for(reader: Reader, directory: Path) -> Path:
    """As `find_root`, but a recorded folder stays a root when a repository is made around it."""
    directory = on_disk(directory)
    enclosing = [str(path) for path in (directory, *directory.parents)]
    known = {Path(folder.root): folder for folder in recorded_folders(reader, enclosing)}
    found = find_root(directory, known)
    kept = (root for root, folder in known.items() if folder.worktree is None and root.is_dir())
    inner = (root for root in kept if root.is_relative_to(found))
    return max(inner, key=lambda root: len(root.parts), default=found)


def renamed_around(reader: Reader, directory: Path, root: Path) -> list[Path]:
    """The folders that would be a directory's root in place of `root`, if they were recognised."""
    enclosing = [path for path in (directory, *directory.parents) if path != root]
    if is_repository(root) or recorded_folders(reader, [str(root)]):
        enclosing = [path for path in enclosing if path.is_relative_to(root)]
    return [path for path in enclosing if moved_from(reader, path)]


def main_checkout(reader: Reader, repository: Path) -> Path:
    """The root that stands for a repository: its main checkout, or else its git folder."""
    if repository.name == ".git" and not _too_wide(repository.parent):
        return repository.parent
    # A git folder that is kept apart from its checkout does not say where that is.
    roots = (Path(folder.root) for folder in reader.all(Folder) if folder.worktree is None)
    users = (root for root in roots if repository in (root / ".git", linked_git_folder(root)))
    return next(users, repository)


def moved_from(reader: Reader, root: Path) -> list[Folder]:
    """The known folders that have left their roots, and may be the one that is now at this root.

    A worktree is known for certain. Any other folder has only its inode, and inodes are reused.
    """
    if worktree := worktree_at(root):
        same = reader.all(Folder, worktree=worktree.identity)
        return [folder for folder in same if worktree_at(Path(folder.root)) != worktree]
    return [
        folder
        for folder in reader.all(Folder, inode=inode_of(root))
        if not is_at(folder, Path(folder.root))
        and (folder.worktree is None or linked_git_folder(root))
    ]


def is_at(folder: Folder, path: Path) -> bool:
    """Whether the folder's inode has this path. A symlink on the way does not count."""
    try:
        return inode_of(path) == folder.inode and real_path(path) == path
    except OSError:
        return False


def find_renamed(folder: Folder) -> Path | None:
    """Look for a folder's inode under another name for it, or for a missing folder above it."""
    root = Path(folder.root)
    if is_at(folder, root):
        return None
    if is_at(folder, target := real_path(root)):
        return target
    renamed = next(path for path in (root, *root.parents) if os.path.isdir(path.parent))
    below = root.relative_to(renamed)
    try:
        places = [path / below for path in renamed.parent.iterdir()]
    except OSError:
        return None
    return next((place for place in places if is_at(folder, place)), None)


def needs_recognising(reader: Reader, root: Path) -> bool:
    """Whether the database may be out of date about which folder this is, or lack its project."""
    folder, worktree = reader.first(Folder, root=str(root)), worktree_at(root)
    if folder and worktree:
        return folder.worktree != worktree.identity
    if folder:
        return folder.inode != inode_of(root)
    if moved_from(reader, root):
        return True
    repository = worktree.repository if worktree else linked_git_folder(root)
    main = repository and main_checkout(reader, repository)
    return bool(main and main.is_dir() and _is_known(reader, main))


def _is_known(reader: Reader, root: Path) -> bool:
    return bool(reader.first(Folder, root=str(root)) or moved_from(reader, root))


def inode_of(root: Path) -> int:
    return root.stat().st_ino % 2**63  # SQLite's integers are signed


def check_root(root: Path, settings: Recording) -> None:
    """Refuse a folder that is surely not one project."""
    root = real_path(root)
    shown = legible_name(str(root))
    if not root.is_dir():
        raise NotFoundError(f"{shown} is not a folder.")
    allowed = {real_path(os.path.expanduser(path)) for path in settings.allow_roots}
    if _too_wide(root) and root not in allowed:
        raise RefusedError(
            f"turntree will not record {shown}: that would take in your whole home folder.",
            f'Change to a project\'s folder, or add "{shown}" to recording.allow_roots '
            "in the configuration.",
        )


def is_repository(folder: Path) -> bool:
    marker = os.path.join(folder, ".git")
    return os.path.isfile(marker) or os.path.lexists(os.path.join(marker, "HEAD"))


def _too_wide(folder: Path) -> bool:
    return real_path(Path.home()).is_relative_to(folder)
