"""Running the git program, on the user's repository or on turntree's copy of its objects."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from ..model.errors import TurntreeError
from ..text import one_line

_LOCATIONS = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "OBJECT_DIRECTORY", "NAMESPACE"),
        *("ALTERNATE_OBJECT_DIRECTORIES", "SHALLOW_FILE", "GRAFT_FILE", "PREFIX", "CONFIG"),
        *("QUARANTINE_PATH", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
_OFFLINE = {
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
}


class GitError(TurntreeError):
    """git is missing, or refused a command."""


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str] = field(repr=False)
    umask: int = 0o077

    @classmethod
    def of_user(cls, root: Path, env: Mapping[str, str]) -> "Git":
        """With the user's settings. A variable that points at another repository is dropped."""
        kept = without_locations(env)
        here = {"GIT_DIR": f"{root}/.git", "GIT_WORK_TREE": str(root)}
        # The daemon's own umask would hide new refs and objects from those who share the folder.
        like = next((each for each in (root / ".git", root) if each.is_dir()), None)
        return cls(root, kept | _OFFLINE | here, ~like.stat().st_mode & 0o077 if like else 0o077)

    @classmethod
    def isolated(cls, repository: Path) -> "Git":
        """With no settings but those of this bare repository."""
        env = {name: os.environ[name] for name in os.environ.keys() & {"PATH", "DEVELOPER_DIR"}}
        own = {"GIT_DIR": str(repository), "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
        return cls(repository, env | _OFFLINE | own)

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def __call__(
        self,
        *arguments: str,
        given: str | IO[bytes] = "",
        into: IO[bytes] | None = None,
        allow_no: bool = False,
    ) -> str:
        """git's output. Bytes that are not UTF-8 are kept, as in file names.

        `allow_no` is for a command that answers "no" by exiting with 1.
        """
        try:
            done = subprocess.run(
                ["git", "-c", "core.fsmonitor=false", *arguments],
                cwd=self.folder,
                env=self.env,
                umask=self.umask,
                input=os.fsencode(given) if isinstance(given, str) else None,
                stdin=None if isinstance(given, str) else given,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise GitError(f"git cannot be run: {error.strerror}.", "Install git.") from error
        if done.returncode not in (0, int(allow_no)):
            cause = os.fsdecode(done.stderr).strip().partition("\n")[0]
            raise GitError(f"git {arguments[0]} failed: {one_line(cause)}")
        return os.fsdecode(done.stdout or b"")

    def succeeds(self, *arguments: str, given: str = "") -> bool:
        try:
            self(*arguments, given=given)
        except GitError:
            return False
        return True

    def types(self, objects: Iterable[str]) -> dict[str, str]:
        """The type of each of these objects that the repository has."""
        given = lines(objects)
        asked = "--batch-check=%(objectname) %(objecttype)"
        answers = self("cat-file", asked, "--buffer", given=given) if given else ""
        found = (line.split(" ") for line in answers.splitlines())
        return {name: kind for name, kind in found if kind != "missing"}


def without_locations(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _LOCATIONS}


def lines(each: Iterable[str], end: str = "\n") -> str:
    return "".join(line + end for line in each)
