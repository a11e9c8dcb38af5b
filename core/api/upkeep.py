"""Looking after the store: its size, and taking things out of it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..features.cleanup.requests import CollectGarbage, DeleteSession, Include, PurgePaths
from ..features.cleanup.usage import DiskUsage, disk_usage, over_budget
from ..model.config import MEGABYTE
from ..model.reports import Collection, Deletion, Purge, Skipped
from ..text import byte_size, legible_name, plural
from .access import OnProgress, access
from .project import Project


def usage(project: Project) -> DiskUsage:
    way = access(project)
    if way.project:
        return disk_usage(way.home, way.reader, way.project)
    return DiskUsage(root=str(way.root), budget_bytes=int(way.config.storage.budget_mb * MEGABYTE))


def usage_everywhere(project: Project) -> list[DiskUsage]:
    """Every project's, the largest first."""
    way = access(project)
    projects = way.reader.rows("SELECT DISTINCT project FROM folders")
    found = [disk_usage(way.home, way.reader, each) for (each,) in projects]
    return sorted(found, key=lambda each: -each.store_bytes - each.transcript_bytes)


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
        budget = usage(project).budget_bytes
        return Collection(bytes_before=0, bytes_after=None if dry_run else 0, budget_bytes=budget)
    return way.call(CollectGarbage(dry_run, older_than), progress)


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
    return access(project).call(DeleteSession(id=session, dry_run=dry_run, force=force), progress)


def purge(
    project: Project,
    paths: Sequence[str],
    *,
    dry_run: bool = False,
    progress: OnProgress | None = None,
) -> Purge:
    """Take files or folders out of every checkpoint, and stop recording them."""
    from .sharing import keep_masking, remote_copies  # pygit2 is slow to import

    way = access(project)
    chosen = sorted(set(map(way.relative, paths)))
    preview = way.call(PurgePaths(paths=chosen, dry_run=True), progress)
    remotes = remote_copies(way, preview.paths)
    if dry_run:
        return replace(preview, remotes=remotes)
    keep_masking(way, preview.paths)
    return replace(way.call(PurgePaths(paths=chosen, dry_run=False), progress), remotes=remotes)


def held_out(project: Project) -> list[Skipped]:
    """What is not recorded until it is included: purged paths, and folders a restore un-ignored."""
    return include(project, ()) if access(project).project else []


def include(project: Project, paths: Sequence[str]) -> list[Skipped]:
    """Record these from now on. Returns what is still held out."""
    way = access(project)
    return way.call(Include(paths=list(map(way.relative, paths))))


def describe_usage(usage: DiskUsage) -> Iterator[tuple[str, str]]:
    """Headings and legible words, for the command line and the app alike."""
    used, budget = usage.store_bytes, usage.budget_bytes
    yield (
        "Files",
        f"{byte_size(used)} of a {byte_size(budget)} budget ({used / max(budget, 1):.0%})",
    )
    original = byte_size(usage.transcript_original_bytes)
    yield "Conversations", f"{byte_size(usage.transcript_bytes)}, compressed from {original}"
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in usage.kinds.items())
    counts = f"{usage.checkpoints:,} in {plural(usage.sessions, 'session')}"
    yield "Checkpoints", counts + (f": {kinds}" if kinds else "")
    if usage.pinned:
        yield "Pinned", f"{usage.pinned:,}"
    if usage.thinned_at:
        yield "Thinned", f"{usage.thinned:,} so far, last on {usage.thinned_at[:10]}"
    if usage.purged:
        yield "Purged", ", ".join(map(legible_name, usage.purged))
    if usage.store:
        yield "Store", legible_name(usage.store)


def describe_collection(gc: Collection) -> Iterator[str]:
    before, budget = byte_size(gc.bytes_before), byte_size(gc.budget_bytes)
    steps, files = plural(gc.steps_folded, "old step"), plural(gc.files_dropped, "old checkpoint")
    if gc.bytes_after is None:
        yield f"The store takes {before} of a {budget} budget. It would be packed."
        folded, dropped = f"Up to {steps} would be folded", f"Up to {files} would lose"
    else:
        yield f"The store went from {before} to {byte_size(gc.bytes_after)}, of a {budget} budget."
        folded, dropped = f"{steps} folded", f"{files} lost"
    if gc.steps_folded:
        yield f"{folded} into the next checkpoint of the same turn."
    if gc.files_dropped:
        yield f"{dropped} the files. The conversations stay."
    if not (gc.steps_folded or gc.files_dropped):
        yield f"No checkpoint {'would be' if gc.bytes_after is None else 'was'} thinned."
    if gc.bytes_after and gc.bytes_after > gc.budget_bytes:
        yield over_budget(gc.bytes_after, gc.budget_bytes)
