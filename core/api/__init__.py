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
    Comparison,
    Diff,
    Event,
    Extent,
    Origin,
    Resolution,
    Restoration,
    Scope,
    SessionSummary,
    State,
    StorageFigures,
)
from .project import Project

__all__ = [
    "BlamedLine",
    "Branch",
    "Checkpoint",
    "Comparison",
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
    "State",
    "StorageFigures",
    "Tokens",
    "TransitionError",
    "TurntreeError",
]
