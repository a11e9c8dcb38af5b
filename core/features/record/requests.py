"""Requests that add to the timeline, or name its parts."""

from ...model.reports import CheckpointResult, WorkingFiles
from ...protocol.requests import Request


class TakeCheckpoint(Request[CheckpointResult]):
    label: str
    ancestors: list[int] | None = None
    """For an MCP call, the server's ancestor pids, which identify the calling agent."""


class SaveState(Request[CheckpointResult]):
    """A checkpoint with a program's own state, as JSON, and its own place in the tree."""

    label: str
    state: str
    parent: str | None
    branch: str | None


class ReadWorkingFiles(Request[WorkingFiles]):
    """A snapshot of the folder as it is now. No checkpoint is taken."""


class AmendCheckpoint(Request[None]):
    id: str
    name: str | None = None
    pinned: bool | None = None


class AmendSession(Request[None]):
    id: str
    title: str | None = None
    pinned: bool | None = None


class RenameBranch(Request[None]):
    old: str
    new: str


class RecogniseFolder(Request[None]):
    """Find the folder's project, and the new root of any of its folders that was renamed."""


class MoveFolder(Request[None]):
    old_root: str
