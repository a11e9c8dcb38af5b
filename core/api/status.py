"""What is happening in a folder, and what is not protected there."""

import os
from contextlib import suppress

from msgspec.structs import replace

from ..db.waiting_prompts import waiting_in
from ..features.doctor.requests import ReadStatus
from ..model.reports import OnProgress
from ..model.status import FolderStatus
from ..workspace.worktrees import linked_git_folder
from .access import access
from .project import Project

GLANCE_SECONDS = 3


def status(project: Project, progress: OnProgress | None = None) -> FolderStatus:
    """Looks at the files first."""
    return _completed(project, access(project).call(ReadStatus(look=True), progress))


def status_at_a_glance(project: Project) -> FolderStatus:
    """For a status bar: it starts no daemon, and reads no file of a recorded folder."""
    here = access(project)
    known = here.client.ask(ReadStatus(look=False), here.root, GLANCE_SECONDS)
    return _completed(project, known or FolderStatus(root=str(here.root)))


def _completed(project: Project, status: FolderStatus) -> FolderStatus:
    waiting = tuple(waiting_in(access(project).reader, access(project).project))
    return replace(_with_branch(project, status), waiting_prompts=waiting)


def _with_branch(project: Project, status: FolderStatus) -> FolderStatus:
    """It reads git's own file where it can, as a status bar asks often."""
    root, head = project.root, b""
    with suppress(OSError):
        head = ((linked_git_folder(root) or root / ".git") / "HEAD").read_bytes()
    if head.strip().endswith(b"/.invalid"):  # the repository keeps its refs in tables
        from ..workspace.usergit import ask  # pygit2 is slow to import

        head = ask(root, "symbolic-ref", "--quiet", "HEAD") or b""
    return replace(
        status, git_branch=os.fsdecode(head.partition(b"refs/heads/")[2].strip()) or None
    )
