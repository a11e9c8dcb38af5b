"""Searching a project's past."""

from collections.abc import Callable
from itertools import islice

from ..db import search as searching
from ..model.search import Hit, Query
from .access import access
from .project import Project

LIMIT = 50


def search(project: Project, text: str, limit: int = LIMIT, everywhere: bool = False) -> list[Hit]:
    """Prompts, replies, tool calls, labels and changed paths, the latest first."""
    here = access(project)
    scope = None if everywhere else here.project
    return searching.search(here.reader, scope, Query(text), limit)


def search_changes(
    project: Project,
    string: str,
    limit: int = LIMIT,
    *,
    check: Callable[[], None] = lambda: None,
) -> list[Hit]:
    """The steps that added this exact string to a file or removed it, the latest first."""
    from ..features.history.occurrences import changes_of  # pygit2 is slow to import

    here = access(project)
    if not here.project:
        return []
    found = changes_of(here.reader, here.store, here.project, string, check=check)
    return list(islice(found, limit))
