"""What is happening in a folder, and what is not protected there."""

from msgspec.structs import replace

from ..features.doctor.requests import ReadStatus
from ..model.reports import OnProgress
from ..model.status import FolderStatus
from ..workspace.usergit import ask
from .access import access
from .project import Project

GLANCE_SECONDS = 3


def status(project: Project, progress: OnProgress | None = None) -> FolderStatus:
    """Looks at the files first."""
    return _with_branch(project, access(project).call(ReadStatus(look=True), progress))


def status_at_a_glance(project: Project) -> FolderStatus:
    """For a status bar: it starts no daemon, and reads no file of a recorded folder."""
    here = access(project)
    known = here.client.ask(ReadStatus(look=False), here.root, GLANCE_SECONDS)
    return _with_branch(project, known or FolderStatus(root=str(here.root)))


def _with_branch(project: Project, status: FolderStatus) -> FolderStatus:
    head = ask(project.root, "symbolic-ref", "--quiet", "HEAD") or b""
    branch = head.decode(errors="surrogateescape").strip().removeprefix("refs/heads/")
    return replace(status, git_branch=branch or None)
