"""Creating and removing `.git` as a whole.

Without HEAD, git does not take the folder for a repository. So HEAD comes last and goes first, and
nobody can have worked in a `.git` that a crash left half made.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ..stages import reach
from .objects import names_in
from .state import HEAD

UNFINISHED = "turntree-unfinished"
"""Marks a `.git` that is half made or half removed. A new one is built inside it."""
REMOVING = "turntree-removing"
"""HEAD's name in a `.git` that is to go. A rename can be taken back even on a full disk."""
REMAINS = "turntree-remains"
_MADE_BY_GIT = {
    *("HEAD", "ORIG_HEAD", "FETCH_HEAD", "refs", "packed-refs", "reftable", "logs", "shallow"),
    *("index", "objects", "config", "config.worktree", "description", "hooks", "info", "branches"),
}


def _gits_own(names: set[str]) -> set[str]:
    return {name for name in names if name in _MADE_BY_GIT or name.startswith("sharedindex.")}


def holds_more(root: Path) -> bool:
    """Whether `.git` has something that is not saved, such as submodules or LFS files."""
    names = set(names_in(root / ".git"))
    return names != _gits_own(names)


def remains_in(root: Path) -> set[str]:
    """git's own files, in a `.git` that git cannot read. They were not saved."""
    names = set(names_in(root / ".git"))
    return set() if names & {UNFINISHED, REMOVING} and HEAD not in names else _gits_own(names)


def begin_creation(root: Path) -> Path:
    """Returns the folder to build the repository in. `.git` must exist."""
    folder = root / ".git"
    _remove_marked(folder)
    if remains := remains_in(root):
        aside = Path(tempfile.mkdtemp(prefix=f"{REMAINS}-", dir=folder))
        for name in remains:
            (folder / name).rename(aside / name)
    (folder / UNFINISHED).mkdir()
    return folder / UNFINISHED


def finish_creation(root: Path) -> None:
    draft = root / ".git" / UNFINISHED
    for name in sorted(names_in(draft), key=lambda name: name == HEAD):
        (draft / name).rename(draft.parent / name)
        reach("git.placed")
    draft.rmdir()


def begin_removal(root: Path) -> None:
    (root / ".git" / HEAD).rename(root / ".git" / REMOVING)


def cancel_removal(root: Path) -> None:
    if (root / ".git" / REMOVING).exists() and not (root / ".git" / HEAD).exists():
        (root / ".git" / REMOVING).rename(root / ".git" / HEAD)


def remove_marked(root: Path) -> None:
    """Finish a removal, or take back a creation that was not finished."""
    _remove_marked(root / ".git")
    with suppress(OSError):  # it has something in it
        (root / ".git").rmdir()


def _remove_marked(folder: Path) -> None:
    if (folder / REMOVING).exists():
        (folder / REMOVING).rename(folder / UNFINISHED)
    if (folder / UNFINISHED).exists():
        names = set(names_in(folder))
        for name in (*(() if HEAD in names else _gits_own(names)), UNFINISHED):
            if (path := folder / name).is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
