"""Tokens, cost and disk use."""

from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from ..db import usage
from ..db.folders import every_project, first_root, folders_of, last_root
from ..db.guard import DamagedGuardError
from ..features.access import Access
from ..gitstate.folders import own_bytes
from ..model.config import MEGABYTE, load_config
from ..model.usage import DiskUsage, UsageReport
from .access import Connected, access, price_calls


def usage_report(project: Connected, *, everywhere: bool = False) -> UsageReport:
    price_calls(project)
    here = access(project)
    return usage.usage_report(here.reader, None if everywhere else here.project)


def disk_usage(project: Connected) -> DiskUsage:
    here = access(project)
    if here.project:
        return _disk_usage(here, here.project)
    storage = here.config.storage
    budget, guarded = int(storage.budget_mb * MEGABYTE), int(storage.guarded_mb * MEGABYTE)
    return DiskUsage(root=str(here.root), budget_bytes=budget, guarded_budget_bytes=guarded)


def disk_usage_everywhere(project: Connected) -> list[DiskUsage]:
    """The disk usage of every project, largest first."""
    here = access(project)
    found = [_disk_usage(here, each) for each in every_project(here.reader)]
    return sorted(
        found, key=lambda each: -each.store_bytes - each.guarded_bytes - each.transcript_bytes
    )


def _disk_usage(here: Access, project: str) -> DiskUsage:
    from ..objects.store import ObjectStore  # pygit2 is slow to import

    path = here.home.store(project)
    config = load_config(here.home, first_root(here.reader, project))
    budget = int(config.storage.budget_mb * MEGABYTE)
    found = usage.disk_usage(here.reader, project, path, ObjectStore(path).size(), budget)
    guarded = list(_guarded(here, project)) or [(0, config.storage.guarded_mb)]
    return replace(
        found,
        git_bytes=own_bytes(here.home.git_states(project)),
        guarded_bytes=sum(size for size, _ in guarded),
        guarded_budget_bytes=int(sum(budget for _, budget in guarded) * MEGABYTE),
    )


def _guarded(here: Access, project: str) -> Iterator[tuple[int, float]]:
    """The size of each folder's guard store, and its budget in MB."""
    from ..guard.store import GuardStore, store_path  # it imports pygit2 too

    for folder in folders_of(here.reader, project):
        if (file := store_path(here.home.folder_state(folder.id)) / "guard.db").exists():
            try:
                with closing(GuardStore(file.parent)) as store:
                    size = store.database.stored_bytes()
            except DamagedGuardError:  # `doctor` reports that
                size = file.stat().st_size
            yield size, load_config(here.home, last_root(folder)).storage.guarded_mb
