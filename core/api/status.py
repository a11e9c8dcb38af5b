"""What is happening in a folder, and what is not protected there."""

import os
from contextlib import suppress

from msgspec.structs import replace

from ..db.activity import open_agents
from ..db.omissions import has_agents_changes
from ..db.waiting_prompts import waiting_in
from ..features.doctor.requests import ReadStatus
from ..model.reports import OnProgress
from ..model.status import FolderStatus, Unreviewed
from ..workspace.worktrees import linked_git_folder
from . import review
from .access import access, without_waiting
from .project import Project

GLANCE_SECONDS = 3


def status(project: Project, progress: OnProgress | None = None) -> FolderStatus:
    """Looks at the files first."""
    project.settle()
    return _completed(project, access(project).call(ReadStatus(look=True), progress))


def status_at_a_glance(project: Project) -> FolderStatus:
    """For a status bar: it starts no daemon, and reads no file of the folder."""
    here = access(project)
    # The daemon would survey a folder that it does not record, and a status bar visits any.
    request = ReadStatus(look=False)
    known = here.client.ask(request, here.root, GLANCE_SECONDS) if here.folder else None
    if known is None:  # an open agent's next hook starts a daemon
        agents = tuple(each for each in open_agents(here.reader) if each.root == str(here.root))
        known = FolderStatus(root=str(here.root), recording=bool(agents), agents=agents)
    return _completed(project, known)


def _completed(project: Project, status: FolderStatus) -> FolderStatus:
    reader, listed = access(project).reader, {each.session for each in status.agents}
    others = (each for each in open_agents(reader) if each.session not in listed)
    return replace(
        _with_branch(project, status),
        waiting_elsewhere=tuple(each for each in others if each.waits_for),
        waiting_prompts=tuple(waiting_in(reader, access(project).project)),
        review=_unreviewed(project),
    )


def _unreviewed(project: Project) -> Unreviewed:
    folder = access(project).folder
    if not (folder and has_agents_changes(access(project).reader, folder.id)):
        return Unreviewed()  # without the review's slow imports
    found = review.read(without_waiting(project), look=False, starts_daemon=False)
    rejecting = set(found.rejecting)
    counts = [sum(hunk.id not in rejecting for hunk in file.hunks) for file in found.files]
    return Unreviewed(sum(map(bool, counts)), sum(counts), len(rejecting), found.warnings)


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
