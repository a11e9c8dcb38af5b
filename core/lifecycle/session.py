"""The session machine. Its `checkpoint` event is a pause; automatic checkpoints are not events."""

from enum import StrEnum, auto

from ..model.states import SessionState
from .machine import Effect, Machine, Row, Transition


class SessionEvent(StrEnum):
    POST_MESSAGE = auto()
    QUEUE = auto()
    RESUME_FROM_QUEUE = auto()
    DISCARD_QUEUE = auto()
    RUN_COMPLETED = auto()
    CHECKPOINT = auto()
    RESUME = auto()
    ROLLBACK = auto()
    END = auto()
    FAIL = auto()


_S, _E = SessionState, SessionEvent
_EDITS = (Effect.APPLY_PROMPT_EDITS,)
_END = Row(_S.ENDED, (Effect.KILL_SUBAGENTS, Effect.PERSIST_FINAL_STATE, Effect.CLOSE_STREAMS))
_FAIL = Row(_S.FAILED, (Effect.KILL_SUBAGENTS, Effect.PERSIST_FAILURE, Effect.CLOSE_STREAMS))

NEW_SESSION = Transition(_S.IDLE, (Effect.SESSION_CREATED,))

SESSION: Machine[SessionState, SessionEvent] = Machine(
    "session",
    {
        (_S.IDLE, _E.POST_MESSAGE): (Row(_S.RUNNING, (Effect.CREATE_RUN, Effect.START_PRIMARY)),),
        (_S.IDLE, _E.QUEUE): (Row(_S.QUEUED, (Effect.CREATE_RUN,)),),
        (_S.QUEUED, _E.RESUME_FROM_QUEUE): (Row(_S.RUNNING, (Effect.START_PRIMARY,)),),
        (_S.QUEUED, _E.DISCARD_QUEUE): (
            Row(_S.IDLE, (Effect.CANCEL_QUEUED_RUN, Effect.SUPERSEDE_QUEUED_MESSAGE)),
        ),
        (_S.RUNNING, _E.RUN_COMPLETED): (
            Row(_S.IDLE, (Effect.PERSIST_RUN_RESULT, Effect.FLUSH_OUTPUT)),
        ),
        (_S.RUNNING, _E.CHECKPOINT): (
            Row(_S.PAUSED, (Effect.SUSPEND_SUBAGENTS, Effect.CAPTURE_CHECKPOINT)),
        ),
        (_S.PAUSED, _E.RESUME): (
            Row(_S.RUNNING, (Effect.RESUME_SUBAGENTS,), when="work pending", if_edited=_EDITS),
            Row(_S.IDLE, when="none pending", if_edited=_EDITS),
        ),
        (_S.PAUSED, _E.ROLLBACK): (
            Row(_S.IDLE, (Effect.KILL_POST_CHECKPOINT_SUBAGENTS, Effect.SUPERSEDE_MESSAGES_AFTER)),
        ),
        **{(state, _E.END): (_END,) for state in _S if state is not _S.ENDED},
        **{(state, _E.FAIL): (_FAIL,) for state in _S if state is not _S.ENDED},
    },
    always=Effect.EMIT_STATE,
)
