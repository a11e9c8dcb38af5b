"""Queries that only the app uses: timeline rows, their details, and running sessions."""

from functools import partial
from typing import NamedTuple, TypeVar

from ..db import branches, changes, checkpoints, conversations, listing, operations, sessions
from ..db.conversations import SUBAGENT
from ..db.listing import Listing
from ..db.row_facts import View, is_empty_safety
from ..db.sessions import Active, SessionStatus
from ..db.turns import IN_TURN
from ..features.history.excerpt import WINDOW, Excerpt, read_excerpt
from ..features.runs.requests import CountPtys
from ..model.config import load_config
from ..model.records import Branch, Checkpoint, Operation, Run, Session
from ..model.timeline_rows import Tally
from .access import Connected, access, in_project, on_project, on_reader

__all__ = [
    "IN_TURN",
    "SUBAGENT",
    "WINDOW",
    "Active",
    "Excerpt",
    "Listing",
    "SessionStatus",
    "View",
]

Record = TypeVar("Record", Checkpoint, Run, Session)

excerpt = on_project(read_excerpt)
branch_tips = in_project(branches.branch_tips)
latest_checkpoint = on_reader(checkpoints.latest_checkpoint)
written_files = on_reader(changes.written_files)
subagent_messages = on_reader(conversations.subagent_messages)
session_showing = on_reader(listing.session_showing)


def find(project: Connected, kind: type[Record], id: str | None) -> Record | None:
    return access(project).reader.find(kind, id)


def branch_point(project: Connected, at: Checkpoint) -> Checkpoint | None:
    reader = access(project).reader
    branch = reader.first(Branch, project=at.project, name=checkpoints.branch_now(reader, at))
    return find(project, Checkpoint, branch.parent if branch else None)


def parent_to_show(project: Connected, child: Checkpoint) -> Checkpoint | None:
    parent = find(project, Checkpoint, child.parent)
    return parent_to_show(project, parent) if parent and is_empty_safety(parent) else parent


def children_to_show(project: Connected, parent: Checkpoint) -> list[Checkpoint]:
    """Its children, with those of an empty safety checkpoint in that one's place."""
    found = []
    for child in checkpoints.children(access(project).reader, parent):
        found += children_to_show(project, child) if is_empty_safety(child) else [child]
    return found


def tips_to_show(project: Connected) -> list[Checkpoint]:
    """The last checkpoint of each branch that has more than empty safety checkpoints."""
    tips = branch_tips(project)
    shown = (parent_to_show(project, tip) if is_empty_safety(tip) else tip for tip in tips)
    return [
        last for last, tip in zip(shown, tips, strict=True) if last and last.branch == tip.branch
    ]


def next_undo_and_redo(project: Connected) -> tuple[Operation | None, Operation | None]:
    reader, folder = access(project).reader, access(project).folder
    if folder is None:
        return None, None
    return operations.next_to_undo(reader, folder.id), operations.next_to_redo(reader, folder.id)


def listing_of(project: Connected, view: View) -> Listing:
    return Listing(access(project).reader, access(project).folder, view, partial(_count, project))


def _count(project: Connected, old: str, new: str) -> Tally | None:
    from ..engine.counts import quick_counts  # pygit2 is slow to import

    counts = quick_counts(access(project).store, old, new)
    return Tally(**counts) if counts else None


def first_listing(project: Connected, session: str | None) -> Listing:
    """The listing of the named session, or else of the one at the current position."""
    if session is None:
        return listing.latest_listing(
            access(project).reader, access(project).folder, partial(_count, project)
        )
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
