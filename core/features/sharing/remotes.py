"""Sessions on a git remote.

Each project on each machine writes one ref of its own, and reads the others'. So no push can
overwrite another's, and none touches the remote's branches or tags.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...model.errors import RefusedError, StoreError
from ...model.reports import RemoteCopy
from ...workspace.usergit import ask
from .inspection import sessions_in
from .staging_repo import StagingRepo

FETCHED = "refs/fetched/"
_CREDENTIALS = re.compile(r"(?<=://)[^/@]*:[^/]*@|(?:(?<=http://)|(?<=https://))[^/]*@")


def resolve_url(root: Path, remote: str) -> str:
    """A remote of the project's own repository by name, a path, or any URL that git takes."""
    if not remote or remote.startswith("-"):
        raise RefusedError(f"'{remote}' is not a git remote.")
    if (root / ".git").exists() and (url := ask(root, "remote", "get-url", "--", remote)):
        remote = os.fsdecode(url).strip()
        return str((root / remote).resolve()) if (root / remote).exists() else remote
    return os.path.abspath(remote) if os.path.exists(remote) else remote


def shown(url: str) -> str:
    return _CREDENTIALS.sub("", url)


class Remote:
    def __init__(self, staging_repo: StagingRepo, url: str, space: str, project: str) -> None:
        if not re.fullmatch(r"\w[\w-]*", space, re.ASCII):
            raise RefusedError(f"'{space}' is not a name of letters, digits, - and _.")
        self.staging_repo = staging_repo
        self._url = url
        self._project = project
        self.ours = RemoteCopy(shown(url), f"refs/turntree/{space}/{project}")
        """The ref that this project pushes to."""
        refspec = f"+refs/turntree/{space}/*:{FETCHED}*"
        options = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules"]
        self._git("fetch", *options, "--", url, refspec)
        listed = self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", FETCHED)
        self.heads = dict(line.split() for line in listed.splitlines())

    def others(self) -> list[str]:
        return [commit for name, commit in self.heads.items() if name != self._project]

    def objects(self) -> set[str]:
        """The ids of all objects that the remote already has, from any machine."""
        arguments = ["--objects", "--no-object-names", f"--glob={FETCHED}*"]
        return set(self._git("rev-list", *arguments).split()) if self.heads else set()

    def pushed_before(self) -> dict[bytes, bytes]:
        own = self.heads.get(self._project)
        return sessions_in(self.staging_repo.store, own) if own else {}

    def push(self, tree: str) -> bool:
        """Push a tree. Returns False if the remote already had it."""
        own = self.heads.get(self._project)
        if own and self._git("rev-parse", f"{own}^{{tree}}").strip() == tree:
            return False
        # With the other machines' commits as parents, git skips the files that they pushed.
        commit = self.staging_repo.commit(tree, list(dict.fromkeys(self.heads.values())))
        self._git("push", "--quiet", "--", self._url, f"{commit}:{self.ours.ref}")
        self._git("update-ref", f"{FETCHED}{self._project}", commit)
        return True

    def _git(self, *arguments: str) -> str:
        return self.staging_repo.git(*arguments, failure=f"git failed on {self.ours.url}")


@contextmanager
def cached_staging_repo(path: Path) -> Iterator[StagingRepo]:
    """The repository that makes the next push or pull incremental. It is safe to delete."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        existed, staging_repo = path.exists(), StagingRepo(path)
        try:
            yield staging_repo
        except BaseException as error:
            if not existed:
                shutil.rmtree(path, ignore_errors=True)
            elif isinstance(error, RefusedError | StoreError) and not staging_repo.is_sound():
                shutil.rmtree(path)
                raise StoreError(
                    "turntree's copy of the remote was damaged, and has been dropped.",
                    "Run the command again.",
                ) from error
            raise
