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


def root_for(reader: Reader, directory: Path) -> Path:
    directory = on_disk(directory)
    enclosing = [str(path) for path in (directory, *directory.parents)]
    known = recorded_folders(reader, enclosing)
    return find_root(directory, [Path(folder.root) for folder in known])


def moved_from(reader: Reader, root: Path) -> Folder | None:
    """A known folder that has vanished and had this one's inode: perhaps this one, renamed.

    Its old name may have become a symlink.
    """
    for folder in reader.all(Folder, inode=inode_of(root)):
        in_place = os.path.exists(folder.root) and str(real_path(folder.root)) == folder.root
        if folder.root != str(root) and not in_place:
            return folder
    return None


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
