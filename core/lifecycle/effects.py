"""What a transition asks the daemon to do."""

from enum import StrEnum, auto


class Effect(StrEnum):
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
