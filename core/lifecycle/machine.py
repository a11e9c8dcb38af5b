"""What the two machines share: a table from (state, event) to a new state and its effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Generic, TypeVar

from ..model.errors import TransitionError

State = TypeVar("State", bound=StrEnum)
Event = TypeVar("Event", bound=StrEnum)


class Effect(StrEnum):
    """What a transition asks the daemon to do."""

    SESSION_CREATED = auto()
    EMIT_STATE = auto()
    CREATE_RUN = auto()
    START_PRIMARY = auto()
    CANCEL_QUEUED_RUN = auto()
    SUPERSEDE_QUEUED_MESSAGE = auto()
    PERSIST_RUN_RESULT = auto()
    FLUSH_OUTPUT = auto()
    SUSPEND_SUBAGENTS = auto()
    CAPTURE_CHECKPOINT = auto()
    RESUME_SUBAGENTS = auto()
    APPLY_PROMPT_EDITS = auto()
    KILL_POST_CHECKPOINT_SUBAGENTS = auto()
    SUPERSEDE_MESSAGES_AFTER = auto()
    KILL_SUBAGENTS = auto()
    PERSIST_FINAL_STATE = auto()
    PERSIST_FAILURE = auto()
    CLOSE_STREAMS = auto()
    EMIT_RUN_STATE = auto()
    START_PROCESSING = auto()
    PERSIST_COMPLETION = auto()
    ABORT_LLM_REQUEST = auto()
    KILL_RUN_SUBAGENTS = auto()
    PERSIST_CANCELLATION = auto()


@dataclass(frozen=True)
class Transition(Generic[State]):
    state: State
    effects: tuple[Effect, ...]


@dataclass(frozen=True)
class Row(Generic[State]):
    """One outcome of an event. `when` names the fact that must hold for it to be chosen."""

    state: State
    effects: tuple[Effect, ...] = ()
    when: str | None = None
    if_edited: tuple[Effect, ...] = ()


@dataclass(frozen=True)
class Machine(Generic[State, Event]):
    subject: str
    table: Mapping[tuple[State, Event], tuple[Row[State], ...]]
    always: Effect

    def step(
        self, state: State, event: Event, *, work_pending: bool = False, edited: bool = False
    ) -> Transition[State]:
        facts = {None, "work pending" if work_pending else "none pending"}
        for row in self.table.get((state, event), ()):
            if row.when in facts:
                edits = row.if_edited if edited else ()
                return Transition(row.state, (*row.effects, *edits, self.always))
        raise TransitionError(self.subject, state.value, event.value, self.allowed(state))

    def allowed(self, state: State) -> list[str]:
        return [event.value for source, event in self.table if source is state]
