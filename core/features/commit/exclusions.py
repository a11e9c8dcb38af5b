"""The files that `commit` leaves out, whatever an agent did to them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from ...gitstate.program import lines
from ...text import some
from ...workspace.coverage import ancestors
from ..sharing.gate.paths import has_private_name, is_key_file
from .repository import SUBMODULE, Repository, Version

NESTED = "in a submodule or another repository"
HIDDEN = "marked skip-worktree or assume-unchanged"
IGNORED = "ignored by git"
PRIVATE = "untracked, and named like a file of secrets"


def exclusions(
    repository: Repository,
    paths: Collection[str],
    committed: Mapping[str, Version],
    staged: Mapping[str, str],
) -> dict[str, str]:
    """The reason for each path that is left out."""

    @cache
    def is_nested(folder: str) -> bool:
        is_submodule = folder in committed and committed[folder].mode == SUBMODULE
        return is_submodule or os.path.lexists(repository.top / folder / ".git")

    reasons = {}
    for path in paths:
        if any(is_nested(folder) for folder in ancestors(path) if folder):
            reasons[path] = NESTED
        elif staged.get(path, "H")[0] in "Ssh":
            reasons[path] = HIDDEN
    new = [path for path in paths if path not in committed and path not in reasons]
    private = (path for path in new if has_private_name(path) or is_key_file(path))
    return (
        dict.fromkeys(private, PRIVATE)
        | dict.fromkeys(_ignored(repository, new), IGNORED)
        | reasons
    )


def described(reasons: Mapping[str, str]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        by_reason[reason].append(path)
    return (f"Left out, as {reason}: {some(paths)}." for reason, paths in by_reason.items())


def _ignored(repository: Repository, paths: list[str]) -> list[str]:
    # git refuses to look beyond a symlink, and would read a leading colon as a pathspec's magic.
    asked = [
        f"./{path}"
        for path in paths
        if not any(os.path.islink(repository.top / folder) for folder in ancestors(path) if folder)
    ]
    options, given = ("--no-index", "-z", "--stdin"), lines(asked, "\0")
    listed = repository.git("check-ignore", *options, given=given, allow_no=True) if asked else ""
    return [path.removeprefix("./") for path in listed.split("\0")[:-1]]
