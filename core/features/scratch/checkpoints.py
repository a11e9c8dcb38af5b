"""Making a scratch copy of a checkpoint, and opening a shell in one."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...db.checkpoints import files_of
from ...db.conversations import latest_calls
from ...model.errors import RefusedError
from ...model.records import Checkpoint, short
from ...model.scratch import Monitor
from ...workspace.access import remove
from ..access import Access
from ..record.client import snapshot_of
from ..restore.adoptions import adopted_later
from .copy import ScratchCopy
from .dependencies import unrecorded
from .relocation import Relocation

COMMANDS_RECALLED = 500

# Matches no pipes, which would hide the exit status, and no chained commands.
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


@contextmanager
def scratch_copy(
    access: Access, monitor: Monitor, along: Sequence[str] = (), also: Sequence[Path] = ()
) -> Iterator[ScratchCopy]:
    """A temporary copy that starts with only git, the dependencies and the paths in `along`.

    Paths into the folders in `also` are redirected to the copy too.
    """
    now, names = snapshot_of(access, None, monitor.progress), access.config.scratch.dependencies
    holder = Path(tempfile.mkdtemp(prefix="turntree-scratch-")).resolve()  # mode 0700
    try:
        if holder.is_relative_to(access.root):
            raise RefusedError("TMPDIR lies inside the project.", "Point it somewhere else.")
        relocation = Relocation(access.root, holder / access.root.name, temporary=True)
        relocation.copy.mkdir()
        for folder in also:
            relocation.add(folder, relocation.copy)
        copy = ScratchCopy(access.store, relocation, monitor)
        extras = unrecorded(access.store, access.root, now, names)
        copy.populate(extras, list(map(access.relative, along)))
        yield copy
    except OSError as error:
        raise RefusedError(
            f"The scratch copy cannot be made: {error}.", "TMPDIR chooses where it goes."
        ) from error
    finally:
        remove(holder)


def visit(access: Access, copy: ScratchCopy, checkpoint: Checkpoint) -> list[str]:
    """Check out a checkpoint in the copy. Returns the files that were written."""
    overrides = adopted_later(access.reader, access.store, checkpoint)
    written = copy.move_to(files_of(checkpoint), overrides)
    copy.follow_commit(checkpoint.git_head)
    return written


def likely_test_command(access: Access) -> str:
    """The test command that an agent last ran here, or else the usual one for such a project."""
    for command in latest_calls(access.reader, access.project, COMMANDS_RECALLED):
        if _TEST_COMMAND.fullmatch(command):
            return command
    usual = (line for name, line in _USUAL_COMMANDS.items() if Path(access.root, name).exists())
    return next(usual, "")


def open_shell(
    access: Access, checkpoint: Checkpoint, monitor: Monitor, along: Sequence[str], line: str | None
) -> int:
    """Run a shell in a scratch copy, on this process's terminal. Returns its exit status."""
    program = os.environ.get("SHELL") or "/bin/sh"
    with scratch_copy(access, monitor, along) as copy:
        visit(access, copy, checkpoint)
        cwd = copy.place(Path.cwd())
        env = copy.environment(program, cwd) | {"TURNTREE_CHECKPOINT": checkpoint.id}
        if line is None:
            monitor.note(
                f"This is a scratch copy of {short(checkpoint.id)}. `exit` leaves and deletes it."
            )
        monitor.stop.check()
        try:
            argv = [program] if line is None else [program, "-c", copy.relocation.text(line)]
            shell = subprocess.Popen(argv, cwd=cwd, env=env)
        except OSError as error:
            raise RefusedError(
                f"{program} cannot be run: {error.strerror}.", "Set SHELL."
            ) from error
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: shell.send_signal(signal.SIGHUP))
        status = shell.wait()
    return status if status >= 0 else 128 - status
