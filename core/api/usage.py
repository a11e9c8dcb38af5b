"""Tokens, cost and disk use."""

from ..db import usage
from ..db.forks import every_project
from ..features.cleanup import usage as disk
from ..model.config import MEGABYTE
from ..model.usage import DiskUsage, UsageReport
from .access import Connected, access, price_calls


def usage_report(project: Connected, *, everywhere: bool = False) -> UsageReport:
    price_calls(project)
    here = access(project)
    return usage.usage_report(here.reader, None if everywhere else here.project)


def disk_usage(project: Connected) -> DiskUsage:
    here = access(project)
    if here.project:
        return disk.disk_usage(here.home, here.reader, here.project)
    budget = int(here.config.storage.budget_mb * MEGABYTE)
    return DiskUsage(root=str(here.root), budget_bytes=budget)


def disk_usage_everywhere(project: Connected) -> list[DiskUsage]:
    """Every project's, the largest first."""
    here = access(project)
    found = [disk.disk_usage(here.home, here.reader, each) for each in every_project(here.reader)]
    return sorted(found, key=lambda each: -each.store_bytes - each.transcript_bytes)
