"""Requests for gc, deleting sessions, purging paths and including them again."""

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
    """Record these paths again. Returns the paths that are still excluded."""

    paths: list[str]
