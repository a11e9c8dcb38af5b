"""Bisecting, and opening a shell, in a scratch copy."""

from collections.abc import Sequence

from ..db.checkpoints import files_of
from ..features.bisect import bisection
from ..features.scratch import checkpoints
from ..model.scratch import Monitor
from .access import access, on_project
from .project import Project
from .runs import pty_slot

bisect = on_project(bisection.bisect)
likely_test_command = on_project(checkpoints.likely_test_command)


def open_shell(
    project: Project, id: str, monitor: Monitor, along: Sequence[str], line: str | None
) -> int:
    checkpoint = project.load(id)
    files_of(checkpoint)
    with pty_slot(project, checkpoint.session):
        return checkpoints.open_shell(access(project), checkpoint, monitor, along, line)
