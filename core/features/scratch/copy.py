"""A temporary working folder that can be moved from checkpoint to checkpoint."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...model.errors import NotFoundError, RefusedError
from ...model.scratch import Monitor, Outcome
from ...objects.snapshots import check_path
from ...objects.store import ObjectStore
from ...text import legible_name, some
from ...workspace.coverage import ancestors
from ...workspace.databases import database_files
from ...workspace.obstacles import has_database_header
from ...workspace.roots import is_repository
from .checkout import Checkout
from .clone import clone, set_head
from .commands import run_command
from .dependencies import Unrecorded, copy_into, editable_installs
from .relocation import Relocation

# These would lead git back to the user's repository, and hide bytecode from `forget_bytecode`.
_DROPPED = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
    | {"PYTHONPYCACHEPREFIX", "OLDPWD"}
)
_EDITABLE = "An editable install points at your folder. PYTHONPATH overrides it."


class ScratchCopy(Checkout):
    def __init__(self, store: ObjectStore, relocation: Relocation, monitor: Monitor) -> None:
        super().__init__(store, relocation, monitor)
        self._commit: str | None = ""
        self._editable: list[str] | None = None

    def populate(self, unrecorded: Unrecorded, along: Sequence[str]) -> None:
        """Copy in the git repository, the dependencies, and the current files in `along`."""
        original, note = self.relocation.original, self.monitor.note
        for path in along:
            check_path(path)
            if not (original / path).exists():
                raise NotFoundError(f"There is no {legible_name(path)} to take along.")
        if is_repository(original):
            try:
                clone(original, self.root)
            except RefusedError as error:
                note(f"git will not work in the copy. {error.message}")
        along = [file for path in along for file in _with_side_files(original, path)]
        paths = {*unrecorded.dependencies, *(p for p in along if (original / p).exists())}
        for path in sorted(paths):
            if paths.isdisjoint(ancestors(path)):
                copy_into(self.relocation, path, self.monitor.report, dependency=path not in along)
        self.dependencies.update(unrecorded.dependencies)
        self.fixed.update(along)
        if paths:
            note(f"Copied as they are today: {some(sorted(paths))}.")
        if missing := [path for path in unrecorded.others if path not in along]:
            note(f"Not recorded, so not in the copy: {some(missing)}.")

    def follow_commit(self, commit: str | None) -> None:
        if commit != self._commit and (self.root / ".git").is_dir():
            self._commit = commit
            try:
                set_head(self.root, commit, "turntree-scratch")
            except RefusedError as error:
                self.monitor.note(f"git is not at this checkpoint's commit. {error.message}")

    def place(self, directory: Path) -> Path:
        """The counterpart of a directory of the original, or the root if there is none."""
        original = self.relocation.original
        below = directory.relative_to(original) if directory.is_relative_to(original) else ""
        return self.root / below if (self.root / below).is_dir() else self.root

    def environment(self, program: str, cwd: Path) -> dict[str, str]:
        env = {k: self.relocation.text(text) for k, text in os.environ.items() if k not in _DROPPED}
        env |= {"PWD": str(cwd), "GIT_CEILING_DIRECTORIES": str(self.root.parent)}
        if self._editable is None:
            self._editable = editable_installs(self.relocation, program, env)
            if self._editable:
                self.monitor.note(_EDITABLE)
        if self._editable:
            env["PYTHONPATH"] = ":".join(filter(None, (env.get("PYTHONPATH"), *self._editable)))
        return env

    def run(self, command: Sequence[str], directory: Path, timeout: float) -> Outcome:
        """Run a command. A single argument goes to the shell, so it can use pipes and `&&`."""
        words, cwd = list(map(self.relocation.text, command)), self.place(directory)
        env = self.environment(words[0].partition(" ")[0], cwd)
        argv = ["/bin/sh", "-c", *words] if len(words) == 1 else words
        return run_command(argv, cwd, env, timeout, self.monitor.stop)


def _with_side_files(root: Path, path: str) -> list[str]:
    """Include absent side files, so no checkpoint's `-wal` ends up beside the current database."""
    return database_files(path) if has_database_header(root, path) else [path]
