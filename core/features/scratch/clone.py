"""A git repository for a copy. It shares no file with the user's, and has no remote there."""

import os
import shutil
import subprocess
from pathlib import Path

from ...model.errors import RefusedError
from ...workspace.usergit import ask, git_folders


def clone(original: Path, copy: Path) -> None:
    """Give `copy` all the original's commits, branches and tags. No working file is written."""
    # No hard links: git updates the mtime of an object that it is asked to write again.
    options = "--quiet", "--mirror", "--no-hardlinks", "--dissociate", "--origin=origin"
    git(copy, "clone", *options, "--", str(original), str(copy / ".git"))
    settings = "config", "--file", ".git/config"
    git(copy, *settings, "--remove-section", "remote.origin")
    git(copy, *settings, "core.bare", "false")
    if (excludes := git_folders(original)[1] / "info" / "exclude").is_file():
        (copy / ".git" / "info").mkdir(exist_ok=True)
        shutil.copyfile(excludes, copy / ".git" / "info" / "exclude")


def copy_identity_and_remotes(original: Path, copy: Path) -> None:
    wanted = r"^(user\.|remote\..*\.(url|pushurl|fetch)$|core\.(autocrlf|eol)$)"
    found = ask(original, "config", "--local", "-z", "--get-regexp", wanted) or b""
    for setting in filter(None, found.split(b"\0")):
        key, _, value = os.fsdecode(setting).partition("\n")
        git(copy, "config", "--add", "--", key, value)


def set_head(copy: Path, commit: str | None, branch: str) -> None:
    """Set HEAD and the index to a commit, or to an unborn branch. The files are unchanged."""
    ref = f"refs/heads/{branch}"
    git(copy, "update-ref", *((ref, commit) if commit else ("-d", ref)))
    git(copy, "symbolic-ref", "HEAD", ref)
    git(copy, "read-tree", commit or "--empty")


def git(folder: Path, *arguments: str) -> None:
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    try:
        done = subprocess.run(
            ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=env | {"GIT_CEILING_DIRECTORIES": str(folder.parent)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except OSError as error:
        raise RefusedError(f"git cannot be run: {error.strerror}.") from error
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]
        raise RefusedError(f"git {arguments[0]} failed: {cause}")
