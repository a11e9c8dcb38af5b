"""Queries that only the app uses: timeline rows, their details, and running sessions."""

from typing import NamedTuple, TypeVar

from ..db import changes, checkpoints, conversations, listing, operations, sessions
from ..db.conversations import SUBAGENT
from ..db.listing import IN_TURN, Listing, Turn, View
from ..db.sessions import Active, SessionStatus
from ..features.history.excerpt import WINDOW, Excerpt, read_excerpt
from ..features.runs.requests import CountPtys
from ..model.config import load_config
from ..model.records import Branch, Checkpoint, Operation, Session
from .access import Connected, access, in_project, on_project, on_reader

__all__ = [
    "IN_TURN",
    "SUBAGENT",
    "WINDOW",
    "Active",
    "Excerpt",
    "Listing",
    "SessionStatus",
    "Turn",
    "View",
]

Record = TypeVar("Record", Checkpoint, Session)

excerpt = on_project(read_excerpt)
children = on_reader(checkpoints.children)
branch_tips = in_project(checkpoints.branch_tips)
latest_checkpoint = on_reader(checkpoints.latest_checkpoint)
written_files = on_reader(changes.written_files)
subagent_messages = on_reader(conversations.subagent_messages)
session_showing = on_reader(listing.session_showing)


def find(project: Connected, kind: type[Record], id: str | None) -> Record | None:
    return access(project).reader.find(kind, id)


def branch_point(project: Connected, at: Checkpoint) -> Checkpoint | None:
    branch = access(project).reader.first(Branch, project=at.project, name=at.branch)
    return find(project, Checkpoint, branch.parent if branch else None)


def next_undo_and_redo(project: Connected) -> tuple[Operation | None, Operation | None]:
    reader, folder = access(project).reader, access(project).folder
    if folder is None:
        return None, None
    return operations.next_to_undo(reader, folder.id), operations.next_to_redo(reader, folder.id)


def listing_of(project: Connected, view: View) -> Listing:
    return Listing(access(project).reader, access(project).folder, view)


def first_listing(project: Connected, session: str | None) -> Listing:
    """The listing of the named session, or else of the one at the current position."""
    if session is None:
        return listing.latest_listing(access(project).reader, access(project).folder)
    return listing_of(project, View(access(project).session(session).id))


def situation(project: Connected, viewed: str | None) -> SessionStatus:
    return sessions.situation(access(project).reader, access(project).folder, viewed)


class Usage(NamedTuple):
    resource: str
    current: int
    limit: int


def usage(project: Connected, session: str | None) -> list[Usage]:
    """How much of each limit is in use."""
    here = access(project)
    reader, limits = here.reader, load_config(here.home).limits
    running = sessions.running_sessions(reader, here.project)
    opened = sessions.open_sessions(reader, here.project)
    counts = {
        "runs_per_project": running.project,
        "runs_per_operator": running.operator,
        "sessions_per_project": opened.project,
        "sessions_per_operator": opened.operator,
    }
    if session:
        counts["ptys_per_session"] = here.client.call(CountPtys(session))
        counts["checkpoints_per_session"] = checkpoints.count_checkpoints(reader, session)
    return [Usage(name, count, getattr(limits, name)) for name, count in counts.items()]
