"""Tokens, cost and disk use."""

from msgspec.structs import replace

from ..db import usage
from ..db.folders import every_project, first_root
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
    budget = int(here.config.storage.budget_mb * MEGABYTE)
    return DiskUsage(root=str(here.root), budget_bytes=budget)


def disk_usage_everywhere(project: Connected) -> list[DiskUsage]:
    """The disk usage of every project, largest first."""
    here = access(project)
    found = [_disk_usage(here, each) for each in every_project(here.reader)]
    return sorted(found, key=lambda each: -each.store_bytes - each.transcript_bytes)


def _disk_usage(here: Access, project: str) -> DiskUsage:
    from ..objects.store import ObjectStore  # pygit2 is slow to import

    path = here.home.store(project)
    config = load_config(here.home, first_root(here.reader, project))
    budget = int(config.storage.budget_mb * MEGABYTE)
    found = usage.disk_usage(here.reader, project, path, ObjectStore(path).size(), budget)
    return replace(found, git_bytes=own_bytes(here.home.git_states(project)))
