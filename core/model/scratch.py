"""Running a command in a scratch copy, as bisect and the comparison of forks do."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from .errors import RefusedError
from .git import GitEvent
from .guarded import Loss
from .open_agents import AgentActivity
from .reports import OnProgress, Progress
from .states import SessionState


class Verdict(StrEnum):
    PASS = auto()
    FAIL = auto()
    SKIP = auto()


class Outcome(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    status: int | None
    """The exit status. None after a timeout, which counts as failing."""
    seconds: float
    output: str
    """The end of the command's output."""

    @property
    def ending(self) -> str:
        return "timed out" if self.status is None else f"exit {self.status}"


class Stop(threading.Event):
    """Set from any thread to end the work."""

    def check(self) -> None:
        if self.is_set():
            raise RefusedError("Stopped. Your folder is as it was.")


@dataclass
class Monitor:
    """Receives the progress and notes of work in a copy, and can stop that work."""

    progress: OnProgress = lambda _: None
    note: Callable[[str], None] = lambda _: None
    stop: Stop = field(default_factory=Stop)

    def report(self, progress: Progress) -> None:
        self.stop.check()
        if progress.done % 200 == 199:
            self.progress(progress)


class Trial(Outcome, frozen=True, kw_only=True):
    checkpoint: str
    files_written: int


class Bisection(Struct, frozen=True, kw_only=True):
    first_bad: str
    """The earliest checkpoint that was seen to fail."""
    tested: int
    skipped: tuple[str, ...]
    """The untestable checkpoints just before `first_bad`. The fault may have begun in one."""
    failure: Trial
    """How the command failed at `first_bad`."""
    trials: tuple[Trial, ...]


class BisectRequest(NamedTuple):
    command: Sequence[str]
    good: str | None = None
    bad: str | None = None
    timeout: float | None = None
    along: Sequence[str] = ()
    """Paths to use as they are now at every checkpoint, such as a new test."""
    directory: Path | None = None
    """Where in the project to run the command."""


class ForkSummary(Struct, frozen=True, kw_only=True):
    """A fork, a worktree or the original, and what it has done since the fork was made."""

    name: str
    directory: str
    original: bool
    worktree: bool = False
    deleted: bool = False
    """Whether only its timeline remains. Its files are then those of its last checkpoint."""
    session: str | None
    state: SessionState | None
    activity: AgentActivity | None
    waiting: str | None
    """What its run waits for, such as a permission."""
    checkpoint: str | None
    base: str | None
    snapshot: str
    """`base` and `snapshot` are the two sides of the fork's diff."""
    files: dict[str, tuple[int, int]]
    """The lines added to and removed from each changed path."""
    turns: int
    cost_usd: float | None
    cost_estimated: bool
    check: Outcome | None = None
    losses: tuple[Loss, ...] = ()
    git_events: tuple[GitEvent, ...] = ()

    @property
    def kind(self) -> str:
        """What to call a folder that is not an ordinary fork."""
        words = "deleted" * self.deleted, "worktree" * self.worktree, "original" * self.original
        return " ".join(filter(None, words))

    @property
    def lines(self) -> tuple[int, int]:
        return sum(n for n, _ in self.files.values()), sum(n for _, n in self.files.values())
