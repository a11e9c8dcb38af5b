"""turntree from Python. The names in `__all__` are public; everything else may change."""

from ..errors import (
    ConflictError,
    LimitExceededError,
    NotFoundError,
    RefusedError,
    TransitionError,
    TurntreeError,
)
from ..model import Branch, Checkpoint, Kind, Message, Role, Tokens
from ..reports import (
    BlamedLine,
    Diff,
    Event,
    Extent,
    Origin,
    Resolution,
    Restoration,
    Scope,
    SessionSummary,
)
from .project import Project

__all__ = [
    "BlamedLine",
    "Branch",
    "Checkpoint",
    "ConflictError",
    "Diff",
    "Event",
    "Extent",
    "Kind",
    "LimitExceededError",
    "Message",
    "NotFoundError",
    "Origin",
    "Project",
    "RefusedError",
    "Resolution",
    "Restoration",
    "Role",
    "Scope",
    "SessionSummary",
    "Tokens",
    "TransitionError",
    "TurntreeError",
]
