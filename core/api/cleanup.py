"""Thinning the store, deleting sessions and purging files."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from ..features.access import Access
from ..features.cleanup.requests import CollectGarbage, DeleteSession, Include, PurgePaths
from ..model.errors import RefusedError
from ..model.reports import Deletion, GcResult, OnProgress, Purge, Skipped
from .access import access
from .project import Project
from .usage import disk_usage


def collect(
    project: Project,
    *,
    older_than: float | None = None,
    dry_run: bool = False,
    progress: OnProgress | None = None,
) -> GcResult:
    """Pack the store, and thin it to its budget. With `older_than` days, thin all before then."""
    here = access(project)
    if not here.project:
        budget = disk_usage(project).budget_bytes
        return GcResult(bytes_before=0, bytes_after=None if dry_run else 0, budget_bytes=budget)
    return here.call(CollectGarbage(dry_run, older_than), progress)


def delete_session(
    project: Project,
    id: str,
    *,
    dry_run: bool = False,
    force: bool = False,
    progress: OnProgress | None = None,
) -> Deletion:
    """Permanently delete a session's checkpoints and conversations. `force` overrides pins."""
    session = access(project).session(id).id
    return access(project).call(DeleteSession(id=session, dry_run=dry_run, force=force), progress)


def purge(
    project: Project,
    paths: Sequence[str],
    *,
    dry_run: bool = False,
    progress: OnProgress | None = None,
) -> Purge:
    """Remove files or folders from every checkpoint, and stop recording them."""
    from ..features.sharing.exchange import keep_masking, remote_copies  # pygit2 is slow to import
    from .comments import resolve_on

    here = access(project)
    chosen = sorted({_as_stored(here, path) for path in paths})
    preview = here.call(PurgePaths(paths=chosen, dry_run=True), progress)
    inside = [path for path in preview.paths if not os.path.isabs(path)]
    remotes = remote_copies(here, inside) if inside else ()
    if dry_run:
        return replace(preview, remotes=remotes)
    keep_masking(here, inside)
    resolve_on(project, inside)
    return replace(here.call(PurgePaths(paths=chosen, dry_run=False), progress), remotes=remotes)


def held_out(project: Project) -> list[Skipped]:
    """Paths excluded until `include`: purged paths, and folders that a restore un-ignored."""
    return include(project, ()) if access(project).project else []


def include(project: Project, paths: Sequence[str]) -> list[Skipped]:
    """Record these paths from now on. Returns the paths that are still excluded."""
    here = access(project)
    return here.call(Include(paths=[_as_stored(here, path) for path in paths]))


def _as_stored(here: Access, path: str) -> str:
    """Relative to the root or, for a file that was guarded outside the project, absolute."""
    try:
        return here.relative(path)
    except RefusedError:
        if not path or "\0" in path or (whole := os.path.abspath(path)) == "/":
            raise
        return os.path.join(os.path.realpath(os.path.dirname(whole)), os.path.basename(whole))
