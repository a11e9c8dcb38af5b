"""What only the app reads, as the user moves through the timeline."""

from typing import TypeVar

from ..db import browsing, messages, operations
from ..db.messages import SUBAGENT
from ..features.history.excerpt import WINDOW, Excerpt, read_excerpt
from ..model.records import Branch, Change, Checkpoint, Message, Operation, Session
from .access import Connected, access, on_project

__all__ = ["SUBAGENT", "WINDOW", "Excerpt"]

Record = TypeVar("Record", Checkpoint, Session)

excerpt = on_project(read_excerpt)


def find(project: Connected, kind: type[Record], id: str | None) -> Record | None:
    return access(project).reader.find(kind, id)


def children(project: Connected, checkpoint: Checkpoint) -> list[Checkpoint]:
    return browsing.children(access(project).reader, checkpoint)


def branch_point(project: Connected, at: Checkpoint) -> Checkpoint | None:
    branch = access(project).reader.first(Branch, project=at.project, name=at.branch)
    return find(project, Checkpoint, branch.parent if branch else None)


def branch_tips(project: Connected) -> list[Checkpoint]:
    return browsing.branch_tips(access(project).reader, access(project).project)


def latest_in_session(project: Connected, session: str) -> Checkpoint | None:
    return browsing.latest_in_session(access(project).reader, session)


def written_files(project: Connected, checkpoint: Checkpoint) -> list[Change]:
    return browsing.written_files(access(project).reader, checkpoint)


def subagent_messages(project: Connected, call: Message) -> list[Message]:
    return messages.subagent_messages(access(project).reader, call)


def next_undo_and_redo(project: Connected) -> tuple[Operation | None, Operation | None]:
    reader, folder = access(project).reader, access(project).folder
    if folder is None:
        return None, None
    return operations.next_to_undo(reader, folder.id), operations.next_to_redo(reader, folder.id)
