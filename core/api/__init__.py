"""turntree from Python. The names in `__all__` are public; everything else may change."""

from ..model.blame import BlamedLine, Origin
from ..model.errors import (
    AgentError,
    CommitError,
    ConflictError,
    InseparableError,
    LimitExceededError,
    NotFoundError,
    NothingToCommitError,
    RefusedError,
    RunError,
    TransitionError,
    TurntreeError,
)
from ..model.events import Event
from ..model.open_agents import AgentActivity, OpenAgent
from ..model.records import Branch, Checkpoint, Kind, Message, Role, Tokens
from ..model.reports import (
    Answer,
    Comparison,
    Diff,
    Extent,
    Output,
    OutputKind,
    Resolution,
    Restoration,
    Scope,
    SessionSummary,
    State,
    StorageFigures,
)
from ..model.response import Response
from ..model.review import Comment, Commit, Commits, Review, ReviewFile, ReviewHunk
from ..model.waiting import Sent, WaitingPrompt
from .project import Project

__all__ = [
    "AgentActivity",
    "AgentError",
    "Answer",
    "BlamedLine",
    "Branch",
    "Checkpoint",
    "Comment",
    "Commit",
    "CommitError",
    "Commits",
    "Comparison",
    "ConflictError",
    "Diff",
    "Event",
    "Extent",
    "InseparableError",
    "Kind",
    "LimitExceededError",
    "Message",
    "NotFoundError",
    "NothingToCommitError",
    "OpenAgent",
    "Origin",
    "Output",
    "OutputKind",
    "Project",
    "RefusedError",
    "Resolution",
    "Response",
    "Restoration",
    "Review",
    "ReviewFile",
    "ReviewHunk",
    "Role",
    "RunError",
    "Scope",
    "Sent",
    "SessionSummary",
    "State",
    "StorageFigures",
    "Tokens",
    "TransitionError",
    "TurntreeError",
    "WaitingPrompt",
]
