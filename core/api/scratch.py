"""Scratch copies of a project's checkpoints."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..db.rows import text
from ..db.tree import files_of
from ..features.restore.adoptions import adopted_later
from ..features.scratch.commands import Stop
from ..features.scratch.copy import ScratchCopy, scratch_place
from ..features.scratch.dependencies import unrecorded
from ..model.errors import RefusedError
from ..model.records import Checkpoint, Role
from ..model.reports import Progress
from .access import OnProgress, access
from .project import Project

COMMANDS_RECALLED = 500

# No pipe, whose status would be that of `tail`, and nothing chained on.
_TEST_COMMAND = re.compile(
    r"((uv|poetry) run |npx |\S*python[\d.]* -m )?"
    r"((\S*/)?pytest|unittest|jest|vitest run|(npm|pnpm|yarn|bun|cargo|go|make)( run)? test)"
    r"( [^|;&<>`$\n]*)?"
)
_USUAL_COMMANDS = {
    "package.json": "npm test",
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pyproject.toml": "python3 -m pytest",
    "Makefile": "make test",
}


@dataclass
class Onlooker:
    """Hears how work in a copy is going, and may stop it."""

    progress: OnProgress = lambda _: None
    note: Callable[[str], None] = lambda _: None
    stop: Stop = field(default_factory=Stop)

    def report(self, progress: Progress) -> None:
        self.stop.check()
        if progress.done % 200 == 199:
            self.progress(progress)


@contextmanager
def scratch_copy(
    project: Project, onlooker: Onlooker, along: Sequence[str] = (), also: Sequence[Path] = ()
) -> Iterator[ScratchCopy]:
    """An empty copy but for git, the dependencies and `along`. It is deleted afterwards.

    Paths into the folders in `also` lead to it too.
    """
    way_in = access(project)
    now, names = way_in.snapshot(None, onlooker.progress), way_in.config.scratch.dependencies
    with scratch_place(project.root) as relocation:
        for folder in also:
            relocation.add(folder, relocation.copy)
        try:
            copy = ScratchCopy(way_in.store, relocation, onlooker.report, onlooker.note)
            extras = unrecorded(way_in.store, project.root, now, names)
            copy.populate(extras, list(map(way_in.relative, along)))
            yield copy
        except OSError as error:
            raise RefusedError(
                f"The scratch copy cannot be made: {error}.", "TMPDIR chooses where it goes."
            ) from error


def visit(project: Project, copy: ScratchCopy, checkpoint: Checkpoint) -> list[str]:
    """Give the copy a checkpoint's files. Returns those that had to be written."""
    way_in = access(project)
    overrides = adopted_later(way_in.reader, way_in.store, checkpoint)
    return copy.move_to(files_of(checkpoint), overrides, checkpoint.git_head)


def likely_test_command(project: Project) -> str:
    """The one that an agent last ran here, or else the usual one for such a project."""
    way_in = access(project)
    sql = """SELECT m.text FROM sessions s JOIN conversations c ON c.session = s.id
             JOIN messages m ON m.conversation = c.id
             WHERE s.project = ? AND m.role = ? ORDER BY m.seq DESC LIMIT ?"""
    for (command,) in way_in.reader.rows(sql, way_in.project, Role.CALL, COMMANDS_RECALLED):
        if _TEST_COMMAND.fullmatch(text(command)):
            return text(command)
    usual = (line for name, line in _USUAL_COMMANDS.items() if Path(project.root, name).exists())
    return next(usual, "")
