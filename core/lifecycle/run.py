"""The run machine. A run is one turn: a prompt, and all that the agent does about it."""

from enum import StrEnum, auto

from ..model.states import RunState
from .machine import Effect, Machine, Row


class RunEvent(StrEnum):
    START = auto()
    COMPLETE = auto()
    FAIL = auto()
    CANCEL = auto()


_S, _E = RunState, RunEvent
_STOP = (Effect.ABORT_LLM_REQUEST, Effect.KILL_RUN_SUBAGENTS)

RUN: Machine[RunState, RunEvent] = Machine(
    "run",
    {
        (_S.PENDING, _E.START): (Row(_S.RUNNING, (Effect.START_PROCESSING,)),),
        (_S.RUNNING, _E.COMPLETE): (Row(_S.DONE, (Effect.PERSIST_COMPLETION,)),),
        (_S.RUNNING, _E.FAIL): (Row(_S.FAILED, (Effect.PERSIST_FAILURE,)),),
        (_S.RUNNING, _E.CANCEL): (Row(_S.CANCELLED, (*_STOP, Effect.PERSIST_CANCELLATION)),),
    },
    always=Effect.EMIT_RUN_STATE,
)
