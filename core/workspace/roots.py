"""Finding a project's root. Every command needs it, so this runs no program and imports little."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..model.config import Recording
from ..model.errors import NotFoundError, RefusedError
from ..text import legible_name
from .names import real_path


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
