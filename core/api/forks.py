"""Making forks, comparing them, and sending them prompts."""

from typing import Any

from ..db.sessions import latest_agent_session
from ..features.forks import comparing, creating
from ..model.records import Run
from ..model.scratch import ForkSummary
from . import runs
from .access import access, on_project, price_calls, without_waiting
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
    """Open another folder with the same home and the same `waits` setting."""
    other = Project(directory, home=access(project).home.path)
    return other if access(project).waits else without_waiting(other)


def send(project: Project, directory: str, prompt: str, **terms: Any) -> Run:
    """Start a turn in one folder, in its own conversation. `terms` are those of `runs.post`."""
    other = opened(project, directory)
    folder = access(other).folder
    session = latest_agent_session(access(other).reader, folder.id if folder else None)
    return runs.post(other, prompt, session=session.id if session else None, **terms)
