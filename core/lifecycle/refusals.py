"""Refusing a command that the session's state does not allow, and listing those that it does."""

from ..model.errors import LimitExceededError, RefusedError, TransitionError
from ..model.states import SessionState
from . import limits

LONGEST_PROMPT = 4_000_000

COMMANDS = {
    SessionState.IDLE: ["send", "resume", "end"],
    SessionState.QUEUED: ["resume", "cancel", "end"],
    SessionState.RUNNING: ["pause", "cancel", "end"],
    SessionState.PAUSED: ["resume", "rollback", "cancel", "end"],
    SessionState.FAILED: ["send", "resume", "end"],
    SessionState.ENDED: ["send", "resume"],
}


def require(state: SessionState, command: str) -> None:
    if command not in COMMANDS[state]:
        raise TransitionError("session", state.value, command, COMMANDS[state])


def require_free(state: SessionState) -> None:
    """Refuse a second run."""
    try:
        limits.check_new_run(int(state in (SessionState.QUEUED, SessionState.RUNNING)))
    except LimitExceededError as error:
        commands = ", ".join(COMMANDS[state])
        error.hint = f"The session is {state}: wait for it, or use {commands}."
        raise
    require(state, "send")


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise RefusedError("The prompt is empty.", "Say what the agent should do.")
    if len(prompt) > LONGEST_PROMPT:
        raise RefusedError(
            f"The prompt is over {LONGEST_PROMPT:,} characters.",
            "Put it in a file, and ask the agent to read that.",
        )
    if "\0" in prompt:
        raise RefusedError(
            "The prompt holds NUL bytes, so it is binary or UTF-16.", "Send it as UTF-8 text."
        )
