"""A bare repository, apart from the store, that holds sessions being exported or imported.

The git program does the moving, so the user's own SSH and credential set-up apply.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...model.config import MEGABYTE
from ...model.errors import NotFoundError, RefusedError
from ...objects.store import ObjectStore
from ...text import legible_name

BUNDLE_REF = "refs/turntree/export"
BUNDLE_SIGNATURES = (b"# v2 git bundle", b"# v3 git bundle")

# These variables would point git at the user's own repository.
_LOCAL = ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "NAMESPACE")
_DROPPED = {f"GIT_{name}" for name in (*_LOCAL, "ALTERNATE_OBJECT_DIRECTORIES")}


def is_bundle(path: Path) -> bool:
    """Whether a file starts like a git bundle, even if truncated within its first line."""
    with path.open("rb") as file:
        start = file.read(len(BUNDLE_SIGNATURES[0]))
    return bool(start) and any(signature.startswith(start) for signature in BUNDLE_SIGNATURES)


class StagingRepo:
    def __init__(self, path: Path) -> None:
        self.store = ObjectStore.create(path)

    def git(self, *arguments: str, failure: str) -> str:
        inert = ["-c", "core.hooksPath=/dev/null", "-c", "maintenance.auto=false"]
        try:
            done = subprocess.run(
                ["git", f"--git-dir={self.store.path}", *inert, *arguments],
                env={name: value for name, value in os.environ.items() if name not in _DROPPED},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except FileNotFoundError as error:
            raise NotFoundError("This needs the git program.", "Install git.") from error
        if done.returncode:
            cause = " ".join(done.stderr.strip().splitlines()[:2])
            raise RefusedError(f"{failure}: {cause.removeprefix('fatal: ').rstrip('.')}.")
        self.store.reopen()
        return done.stdout

    def is_sound(self) -> bool:
        try:
            self.git("fsck", "--connectivity-only", "--no-dangling", failure="")
        except RefusedError:
            return False
        return True

    def commit(self, tree: str, parents: Sequence[str] = ()) -> str:
        return self.store.write_commit(tree, "turntree sessions", parents)

    def bundle(self, commit: str, path: Path) -> None:
        failure = f"{legible_name(str(path))} cannot be written"
        self.git("update-ref", BUNDLE_REF, commit, failure=failure)
        self.git("bundle", "create", "--quiet", str(path), BUNDLE_REF, failure=failure)

    def unbundle(self, path: Path, limit_mb: float) -> str:
        """The commit that a bundle holds."""
        shown = legible_name(str(path))
        if path.stat().st_size > limit_mb * MEGABYTE:
            raise RefusedError(f"{shown} is over sharing.max_mb ({limit_mb:g} MB).")
        failure = f"{shown} is cut short or damaged"
        listed = self.git("bundle", "unbundle", str(path.resolve()), failure=failure)
        for commit, _, ref in (line.partition(" ") for line in listed.splitlines()):
            if ref == BUNDLE_REF:
                return commit
        raise RefusedError(f"{shown} is a git bundle, but not one that turntree exported.")
