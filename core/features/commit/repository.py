"""The user's repository, as `commit` reads it. Paths here start from the repository's top."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...gitstate import index
from ...gitstate.applying import check_unlocked
from ...gitstate.program import Git, without_locations
from ...gitstate.reading import Reading, RepositoryReader
from ...gitstate.state import HEAD, INDEX, short_name
from ...model.errors import RefusedError
from ...text import legible_name, some
from ...workspace.git_moves import git_hash
from ...workspace.roots import repository_of
from ...workspace.usergit import git_folders

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
OWN_UMASK = -1

_COMMIT_HOOKS = "pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"
_LISTED = re.compile(r"(\d+) \w+ (\w+)\t([^\0]*)\0")
_CHANGED = re.compile(r":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0")


class Version(NamedTuple):
    """A file in a commit or in the index."""

    mode: str
    blob: str


Differences = dict[str, tuple[Version | None, Version | None]]


class Repository:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        if (top := repository_of(root)) is None:
            raise RefusedError(
                f"{legible_name(str(root))} is not in a git repository.", "Run `git init` first."
            )
        self.top = top
        self.prefix = "" if top == root else f"{root.relative_to(top)}/"
        """The project's path in the repository, with a final slash."""
        kept = without_locations(env)
        kept.pop("GIT_LITERAL_PATHSPECS", None)  # `check-ignore` refuses it
        self.git = Git(top, kept, OWN_UMASK)
        self.folder = git_folders(top)[0]

    def head(self) -> tuple[str, str | None]:
        """The ref that a commit would move, which is `HEAD` when detached, and its commit."""
        ref = self.git("symbolic-ref", "--quiet", HEAD, allow_no=True).rstrip("\n") or HEAD
        return ref, self.commit_at(ref)

    def commit_at(self, name: str) -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", name, allow_no=True).strip() or None

    def descends(self, commit: str, ancestor: str | None) -> bool:
        return not ancestor or self.git.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def check_ready(self, ref: str) -> None:
        """Refuse unless a commit now would be an ordinary one."""
        if not self.top.samefile(self.git("rev-parse", "--show-toplevel").removesuffix("\n")):
            raise RefusedError("This repository's files are in another folder (core.worktree).")
        if operation := self._read().operation:
            raise RefusedError(
                f"Nothing was committed, as a {operation} is in progress.", "Finish or abort it."
            )
        check_unlocked(self.top, dict.fromkeys((INDEX, ref), (None, None)))

    def staged(self) -> dict[str, str]:
        """The index, with each entry as `gitstate.index` gives it. Refuses one with conflicts."""
        reading = self._read()
        with tempfile.TemporaryDirectory(prefix="turntree-") as scratch:
            (folder := Path(scratch, "empty")).mkdir()
            git = replace(Git.isolated(git_folders(self.top)[1]), folder=folder)
            items = index.items_in([index.listing(reading.index, git, reading.hash)])
        entries = {name.removeprefix(INDEX): entry for name, entry in items.items()}
        if conflicts := [path for path, entry in entries.items() if not entry.endswith(" 0")]:
            raise RefusedError(
                f"Nothing was committed, as git has unresolved conflicts in {some(conflicts)}.",
                "Resolve them, and `git add` the files.",
            )
        return entries

    def files_of(self, commit: str | None) -> dict[str, Version]:
        listed = self.git("ls-tree", "-r", "-z", commit) if commit else ""
        return {path: Version(mode, blob) for mode, blob, path in _LISTED.findall(listed)}

    def differences(self, old: str | None, new: str) -> Differences:
        """Between two commits or trees."""

        def version(mode: str, blob: str) -> Version | None:
            return Version(mode, blob) if blob.strip("0") else None

        options = "-r", "-z", "--no-renames", "--ignore-submodules=none"
        listed = self.git("diff-tree", *options, old or self.object_id(b"", b"tree"), new)
        return {
            path: (version(old_mode, old_blob), version(new_mode, new_blob))
            for old_mode, new_mode, old_blob, new_blob, path in _CHANGED.findall(listed)
        }

    def renames(self, old: str, new: str) -> dict[str, str]:
        """Each renamed file's old path, by its new one."""
        options = "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status"
        fields = self.git("diff-tree", *options, old, new).split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def object_id(self, data: bytes, kind: bytes = b"blob") -> str:
        return git_hash(40 if self.hash == "sha1" else 64, kind, data)

    @cached_property
    def hash(self) -> str:
        return self.git("rev-parse", "--show-object-format").strip()

    def is_set(self, key: str, default: bool) -> bool:
        """Any value but a false one counts, such as `input` for `core.autocrlf`."""
        value = self._settings.get(key)
        return default if value is None else value.lower() not in ("false", "no", "off", "0", "")

    def has_hooks(self) -> bool:
        folder = self.top / self.git("rev-parse", "--git-path", "hooks").removesuffix("\n")
        return any(os.access(folder / name, os.X_OK) for name in _COMMIT_HOOKS)

    @cached_property
    def _settings(self) -> dict[str, str]:
        entries = (each.partition("\n") for each in self.git("config", "--list", "-z").split("\0"))
        return {key: value if has_value else "true" for key, has_value, value in entries}

    def _read(self) -> Reading:
        if reading := RepositoryReader(self.top).read(thorough=True):
            return reading
        raise RefusedError("The git repository is damaged.", "`git status` says how.")


def branch_of(ref: str) -> str | None:
    return None if ref == HEAD else short_name(ref)
