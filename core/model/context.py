"""Run context. As JSON, these are also what the context server takes and answers."""

from enum import StrEnum, auto
from typing import Annotated, Literal

from msgspec import Meta, Struct

VERSION = "1.0"

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Camel(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class RunStatus(StrEnum):
    RUNNING = auto()
    COMPLETE = auto()
    STOPPED = auto()
    FAILED = auto()


class FileAccess(Camel, frozen=True, kw_only=True):
    path: str
    operation: str = "read"
    """`read`, `write` or `edit`."""
    timestamp: str | None = None


class Command(Camel, frozen=True, kw_only=True):
    command: str
    timestamp: str | None = None


class RunContext(Camel, frozen=True, kw_only=True):
    version: str = VERSION
    run_id: str
    task_id: str = ""
    agent_type: str = ""
    deployed_id: str = ""
    """The session's id."""
    request: str = ""
    """What the user asked for when the task began."""
    started_at: str | None = None
    completed_at: str | None = None
    status: RunStatus = RunStatus.RUNNING
    error: str | None = None
    duration: Annotated[float, Meta(ge=0, le=1e15)] | None = None
    """The run's length in seconds, once it has ended."""
    turn_count: Count = 0
    """How many times the model answered."""
    total_tokens: Count = 0
    files_accessed: tuple[FileAccess, ...] = ()
    """The files named in the agent's file tool calls."""
    files_modified: tuple[str, ...] = ()
    """The files changed according to the checkpoints, so shell commands' changes count."""
    commands_executed: tuple[Command, ...] = ()
    searches: tuple[str, ...] = ()
    tools_used: dict[str, Count] = {}
    key_decisions: tuple[str, ...] = ()
    last_activity: str | None = None
    compacted: bool = False
    """Whether repeats and older entries were dropped. The counts are still complete."""

    @property
    def files_read(self) -> tuple[str, ...]:
        paths = (access.path for access in self.files_accessed if access.operation == "read")
        return tuple(dict.fromkeys(paths))


class Task(Camel, frozen=True, kw_only=True):
    """One user request, across all the runs that worked on it."""

    id: str
    request: str
    status: RunStatus
    error: str | None = None
    files_modified: tuple[str, ...] = ()
    tools_used: dict[str, int] = {}
    commands: tuple[str, ...] = ()
    """The last few commands."""
    decisions: tuple[str, ...] = ()
    last_activity: str | None = None


class LastRun(Camel, frozen=True, kw_only=True):
    run_id: str
    completed_at: str | None = None


class SessionContext(Camel, frozen=True, kw_only=True):
    """The aggregate of a session's runs."""

    tasks: tuple[Task, ...] = ()
    """The tasks, ending with the one most recently worked on."""
    tasks_dropped: int = 0
    """How many older tasks compaction has left out."""
    files_modified: tuple[str, ...] = ()
    files_read: tuple[str, ...] = ()
    tools_used: dict[str, int] = {}
    total_tokens: int = 0
    total_turns: int = 0
    last_run: LastRun | None = None


class ContextSummary(Camel, frozen=True, kw_only=True):
    tasks_completed: tuple[str, ...] = ()
    current_task: str | None = None
    """The last request, unless it was completed."""
    files_modified: tuple[str, ...] = ()
    files_read: tuple[str, ...] = ()
    tools_used: dict[str, int] = {}
    total_tokens: int = 0
    total_turns: int = 0
    last_activity: str | None = None


class ContextReply(Camel, frozen=True, kw_only=True):
    has_context: bool
    source: Literal["database", "cli", "none"]
    """The server's database, this machine's own store, or nowhere."""
    last_run: LastRun | None = None
    summary: ContextSummary = ContextSummary()
    context_prompt: str = ""
    context_size: int = 0
    """The prompt's size in bytes."""
    original_request: str = ""
    warnings: tuple[str, ...] = ()
