"""Making forks, comparing them, and sending them prompts."""

import copy
from typing import Any

from ..db.folders import last_root
from ..db.sessions import latest_agent_session
from ..features.forks import comparing, creating
from ..features.record.client import present
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Folder, Run, short
from ..model.scratch import ForkSummary
from ..text import legible_name
from . import runs
from .access import access, on_project, price_calls
from .project import Project

fork = on_project(creating.fork)
next_fork_path = on_project(creating.next_fork_path)
existing = on_project(comparing.existing)
find = on_project(comparing.find)
check = on_project(comparing.check)
resume_arguments = on_project(comparing.resume_arguments)
final_checkpoint = on_project(comparing.final_checkpoint)


def summaries(project: Project) -> list[ForkSummary]:
    price_calls(project)
    return comparing.summaries(access(project))


def opened(project: Project, directory: str) -> Project:
    """Open another folder, even a deleted one, with the same home and `waits` setting."""
    here, other = access(project), copy.copy(project)
    if (folder := here.reader.first(Folder, root=directory)) is None:
        raise NotFoundError(f"Nothing is recorded in {legible_name(directory)} any more.")
    other._access = here.at(folder)
    return other


def send(project: Project, directory: str, prompt: str, **terms: Any) -> Run:
    """Start a turn in one folder, in its own conversation. `terms` are those of `runs.post`."""
    other = opened(project, directory)
    folder = access(other).folder
    if folder and not present(access(other), folder):
        hint = f"`turntree fork {short(folder.head or '')} --to DIR` brings its files back."
        raise RefusedError(f"{legible_name(str(last_root(folder)))} has been deleted.", hint)
    session = latest_agent_session(access(other).reader, folder.id if folder else None)
    return runs.post(other, prompt, session=session.id if session else None, **terms)
