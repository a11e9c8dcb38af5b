"""What a periodic checkpoint measures: git status, state files and memory. Nothing here writes."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from ...workspace.usergit import ask
from .progress import Measurement


def with_git_status(measured: Measurement, root: Path) -> Measurement:
    """Add the git status, unless there is no repository or git fails."""
    if not (root / ".git").exists():
        return measured
    # Disable clean filters: `status` would run them, and the LFS filter writes under .git.
    filters = _words(ask(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\."))
    unset = [word for name in filters for word in ("-c", f"{name}=")]
    options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")
    entries = _words(ask(root, *unset, "status", *options))
    branch = ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")
    return replace(
        measured,
        git_branch=os.fsdecode(branch.strip()) if branch else None,
        staged=tuple(entry[3:] for entry in entries if entry[0] not in " ?"),
        modified=tuple(entry[3:] for entry in entries if entry[1] not in " ?"),
        untracked=tuple(entry[3:] for entry in entries if entry[0] == "?"),
    )


def state_files(root: Path, folder: str | None) -> dict[str, int]:
    """The size of each file in the state folder. Empty if that is outside the project."""
    top = Path(os.path.realpath(root / (folder or "")))
    if folder is None or not top.is_relative_to(root):
        return {}
    sizes = {}
    for parent, _, names in os.walk(top):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):  # the agent has just removed it
                sizes[str(path.relative_to(top))] = path.lstat().st_size
    return dict(sorted(sizes.items()))


def memory_of(pid: int, *, itself: bool) -> int | None:
    """The resident bytes of a process's descendants, with or without its own."""
    total = 0
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        related = {*[top] * itself, *top.children(recursive=True)}
        if (daemon := psutil.Process()) in related:  # that process started this daemon
            related -= {daemon, *daemon.children(recursive=True)}
        for process in related:
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total or None


def _words(answer: bytes | None) -> list[str]:
    return [os.fsdecode(word) for word in (answer or b"").split(b"\0") if word]
