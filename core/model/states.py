"""The states of a session and of a run. `lifecycle` has their transitions."""

from enum import StrEnum, auto


class SessionState(StrEnum):
    IDLE = auto()
    QUEUED = auto()
    RUNNING = auto()
    PAUSED = auto()
    FAILED = auto()
    ENDED = auto()


class RunState(StrEnum):
    PENDING = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


AT_WORK = (SessionState.QUEUED, SessionState.RUNNING, SessionState.PAUSED)
FINISHED = (SessionState.FAILED, SessionState.ENDED)
