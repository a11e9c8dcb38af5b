"""Requests that free space, or take something out for good."""

from ...model.reports import Deletion, GcResult, Purge, Skipped
from ...protocol.requests import Request


class CollectGarbage(Request[GcResult]):
    dry_run: bool
    older_than: float | None


class DeleteSession(Request[Deletion]):
    id: str
    dry_run: bool
    force: bool


class PurgePaths(Request[Purge]):
    paths: list[str]
    dry_run: bool


class Include(Request[list[Skipped]]):
    """Record these paths again. Answered with those that are still left out."""

    paths: list[str]
