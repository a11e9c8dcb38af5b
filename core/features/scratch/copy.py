"""A temporary working folder that can be moved from checkpoint to checkpoint."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...model.errors import NotFoundError, RefusedError
from ...model.reports import Progress
from ...model.scratch import Outcome, Stop
from ...objects.snapshots import Entry, check_path
from ...objects.store import ObjectStore
from ...text import legible_name, some
from ...workspace.coverage import ancestors
from ...workspace.databases import database_files
from ...workspace.obstacles import has_database_header
from ...workspace.roots import is_repository
from .checkout import Checkout, remove
from .clone import clone, set_head
from .commands import argv_of, run_command
from .dependencies import Unrecorded, copy_into, editable_installs
from .relocation import Relocation

# These would lead git back to the user's repository, and hide bytecode from `forget_bytecode`.
_DROPPED = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
    | {"PYTHONPYCACHEPREFIX", "OLDPWD"}
)


class ScratchCopy:
    def __init__(
        self,
        store: ObjectStore,
        relocation: Relocation,
        report: Callable[[Progress], None],
        note: Callable[[str], None],
    ) -> None:
        self.root = relocation.copy
        self._relocation, self._report, self._note = relocation, report, note
        self._checkout = Checkout(store, relocation, report)
        self._commit: str | None = ""
        self._editable: list[str] | None = None

    def populate(self, unrecorded: Unrecorded, along: Sequence[str]) -> None:
        """Bring in git, the dependencies, and the paths that are to stay as they are now."""
        original = self._relocation.original
        for path in along:
            check_path(path)
            if not (original / path).exists():
                raise NotFoundError(f"There is no {legible_name(path)} to take along.")
        if is_repository(original):
            try:
                clone(original, self.root)
            except RefusedError as error:
                self._note(f"git will not work in the copy. {error.message}")
        along = [file for path in along for file in _with_side_files(original, path)]
        paths = {*unrecorded.dependencies, *(p for p in along if (original / p).exists())}
        for path in sorted(paths):
            if paths.isdisjoint(ancestors(path)):
                copy_into(self._relocation, path, self._report, dependency=path not in along)
        self._checkout.dependencies.update(unrecorded.dependencies)
        self._checkout.fixed.update(along)
        if paths:
            self._note(f"Copied as they are today: {some(sorted(paths))}.")
        if missing := [path for path in unrecorded.others if path not in along]:
            self._note(f"Not recorded, so not in the copy: {some(missing)}.")

    def move_to(
        self, snapshot: str, overrides: Mapping[str, Entry | None], commit: str | None
    ) -> list[str]:
        """Returns the files that had to be written."""
        written = self._checkout.move_to(snapshot, overrides)
        if commit != self._commit and (self.root / ".git").is_dir():
            self._commit = commit
            try:
                set_head(self.root, commit, "turntree-scratch")
            except RefusedError as error:
                self._note(f"git is not at this checkpoint's commit. {error.message}")
        return written

    def place(self, directory: Path) -> Path:
        """The counterpart of a directory of the original, or the root if there is none."""
        original = self._relocation.original
        below = directory.relative_to(original) if directory.is_relative_to(original) else ""
        return self.root / below if (self.root / below).is_dir() else self.root

    def redirect(self, text: str) -> str:
        return self._relocation.text(text)

    def environment(self, program: str, cwd: Path) -> dict[str, str]:
        env = {key: self.redirect(text) for key, text in os.environ.items() if key not in _DROPPED}
        env |= {"PWD": str(cwd), "GIT_CEILING_DIRECTORIES": str(self.root.parent)}
        if self._editable is None:
            self._editable = editable_installs(self._relocation, program, env)
            if self._editable:
                self._note("An editable install points at your folder. PYTHONPATH overrides it.")
        if self._editable:
            env["PYTHONPATH"] = ":".join(filter(None, (env.get("PYTHONPATH"), *self._editable)))
        return env

    def run(self, command: Sequence[str], directory: Path, timeout: float, stop: Stop) -> Outcome:
        words, cwd = list(map(self.redirect, command)), self.place(directory)
        env = self.environment(words[0].partition(" ")[0], cwd)
        return run_command(argv_of(words), cwd, env, timeout, stop)


def _with_side_files(root: Path, path: str) -> list[str]:
    """Even absent ones, so that no checkpoint's `-wal` is put beside today's database."""
    return database_files(path) if has_database_header(root, path) else [path]


@contextmanager
def scratch_place(original: Path) -> Iterator[Relocation]:
    """An empty folder with the original's name, readable by its owner alone."""
    holder = Path(tempfile.mkdtemp(prefix="turntree-scratch-")).resolve()
    try:
        if holder.is_relative_to(original):
            raise RefusedError("TMPDIR lies inside the project.", "Point it somewhere else.")
        (holder / original.name).mkdir()
        yield Relocation(original, holder / original.name, temporary=True)
    finally:
        remove(holder)
