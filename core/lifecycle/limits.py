"""The limits on what turntree starts. They never stop it recording the user's own agent."""

from typing import NamedTuple, Protocol

from ..model.errors import LimitExceededError

RUNS_PER_SESSION = 1


class Limits(Protocol):
    @property
    def sessions_per_project(self) -> int: ...
    @property
    def sessions_per_operator(self) -> int: ...
    @property
    def runs_per_project(self) -> int: ...
    @property
    def runs_per_operator(self) -> int: ...
    @property
    def ptys_per_session(self) -> int: ...
    @property
    def checkpoints_per_session(self) -> int: ...


class Counts(NamedTuple):
    project: int
    operator: int


def check_new_session(limits: Limits, open_sessions: Counts) -> None:
    _check("sessions_per_project", limits.sessions_per_project, open_sessions.project)
    _check("sessions_per_operator", limits.sessions_per_operator, open_sessions.operator)


def check_new_run(active_runs: int) -> None:
    _check("runs_per_session", RUNS_PER_SESSION, active_runs)


def check_new_pty(limits: Limits, ptys: int) -> None:
    _check("ptys_per_session", limits.ptys_per_session, ptys)


def check_new_checkpoint(limits: Limits, checkpoints: int) -> None:
    _check("checkpoints_per_session", limits.checkpoints_per_session, checkpoints)


def reason_to_queue(limits: Limits, running: Counts) -> str | None:
    """The limit on concurrent runs that a message must wait for, if any."""
    if running.project >= limits.runs_per_project:
        return "runs_per_project"
    if running.operator >= limits.runs_per_operator:
        return "runs_per_operator"
    return None


def _check(resource: str, limit: int, current: int) -> None:
    if current >= limit:
        raise LimitExceededError(resource, limit, current)
