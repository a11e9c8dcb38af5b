"""Linked git worktrees, read from git's own files. Every command loads this, so it runs no git."""

import os
from pathlib import Path
from typing import NamedTuple

from .names import real_path

_POINTER = "gitdir: "


class Worktree(NamedTuple):
    repository: Path
    """The git folder that it shares with the main checkout."""
    name: str
    created_ns: int

    @property
    def identity(self) -> str:
        """The same after `git worktree move`, and different for a new worktree at the same path."""
        return f"{self.created_ns} {self.name}"


def worktree_at(root: Path) -> Worktree | None:
    """None for a main checkout, a submodule, or a worktree that has lost its repository."""
    own = linked_git_folder(root)
    return worktree_of(own) if own else None


def worktree_of(own: Path) -> Worktree | None:
    """The worktree with this git folder, which outlasts the worktree until git prunes it."""
    marker = own / "commondir"  # git writes it only once
    try:
        shared, created = _read_line(marker), marker.stat().st_mtime_ns
    except OSError:
        return None
    return Worktree(real_path(own / shared), own.name, created) if shared else None


def linked_git_folder(root: Path) -> Path | None:
    """The folder that a `.git` file points at, which need not exist."""
    pointer = _read_line(root / ".git")
    return (
        real_path(root / pointer.removeprefix(_POINTER)) if pointer.startswith(_POINTER) else None
    )


def listed_worktrees(root: Path) -> dict[Path, Worktree]:
    """The worktrees that a main checkout's or a bare repository's files list, by root."""
    repository = linked_git_folder(root) or (root / ".git" if (root / ".git").is_dir() else root)
    found = {}
    for own in repository.glob("worktrees/*"):
        if (worktree := worktree_of(own)) and (marker := _read_line(own / "gitdir")):
            found[real_path(own / marker).parent] = worktree
    return found


def _read_line(path: Path) -> str:
    if not os.path.isfile(path):  # opening a named pipe would block
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(8192)).rstrip("\r\n").replace("\0", "")
    except OSError:
        return ""
