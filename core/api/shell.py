"""A shell in a scratch copy of a checkpoint."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..db.tree import files_of
from ..model.errors import RefusedError
from ..model.records import short
from .project import Project
from .runs import pty_slot
from .scratch import Onlooker, scratch_copy, visit


def open_shell(
    project: Project, id: str, onlooker: Onlooker, along: Sequence[str], line: str | None
) -> int:
    """It takes over this process's terminal, and its signals. Returns the shell's exit status."""
    checkpoint, program = project.load(id), os.environ.get("SHELL") or "/bin/sh"
    files_of(checkpoint)
    with pty_slot(project, checkpoint.session), scratch_copy(project, onlooker, along) as copy:
        visit(project, copy, checkpoint)
        cwd = copy.place(Path.cwd())
        env = copy.environment(program, cwd) | {"TURNTREE_CHECKPOINT": checkpoint.id}
        if line is None:
            onlooker.note(
                f"This is a scratch copy of {short(checkpoint.id)}. `exit` leaves and deletes it."
            )
        onlooker.stop.check()
        try:
            argv = [program] if line is None else [program, "-c", copy.redirect(line)]
            shell = subprocess.Popen(argv, cwd=cwd, env=env)
        except OSError as error:
            raise RefusedError(
                f"{program} cannot be run: {error.strerror}.", "Set SHELL."
            ) from error
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: shell.send_signal(signal.SIGHUP))
        status = shell.wait()
    return status if status >= 0 else 128 - status
