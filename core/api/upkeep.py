"""Looking after the store: its size, and taking things out of it."""

from ..config import MEGABYTE
from ..reports import Collection, Deletion
from .access import OnProgress, access
from .project import Project


def collect(
    project: Project,
    *,
    older_than: float | None = None,
    dry_run: bool = False,
    progress: OnProgress | None = None,
) -> Collection:
    """Pack the store, and thin it to its budget. With `older_than` days, thin all before then."""
    way = access(project)
    if not way.project:
        budget = int(way.config.storage.budget_mb * MEGABYTE)
        return Collection(bytes_before=0, bytes_after=None if dry_run else 0, budget_bytes=budget)
    return way.call("gc", Collection, progress, dry_run=dry_run, older_than=older_than)


def delete_session(
    project: Project,
    id: str,
    *,
    dry_run: bool = False,
    force: bool = False,
    progress: OnProgress | None = None,
) -> Deletion:
    """Delete a session's checkpoints and conversations for good. `force` overrides pins."""
    session = project.session(id).id
    return access(project).call(
        "delete_session", Deletion, progress, id=session, dry_run=dry_run, force=force
    )
