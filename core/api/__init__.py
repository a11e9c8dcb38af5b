"""turntree from Python. The names in `__all__` are public; everything else may change."""

from ..errors import LimitExceededError, NotFoundError, RefusedError, TransitionError, TurntreeError
from ..model import Branch, Checkpoint, Kind, Message, Role, Tokens
from ..reports import Diff, Event, Restoration, Scope, SessionSummary
from .project import Project

__all__ = [
    "Branch",
    "Checkpoint",
    "Diff",
    "Event",
    "Kind",
    "LimitExceededError",
    "Message",
    "NotFoundError",
    "Project",
    "RefusedError",
    "Restoration",
    "Role",
    "Scope",
    "SessionSummary",
    "Tokens",
    "TransitionError",
    "TurntreeError",
]
