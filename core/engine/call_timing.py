"""When a tool call was really running. Its first hook comes before any permission dialog."""

import math
import time
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ..agents.calls import CallReport
from ..agents.hook_events import ToolCall

SHORTEST_WAIT_SECONDS = 0.1
CLOCK_TICK_SECONDS = 0.01
"""How far a file's change time, or a process's start time, can be behind the clock."""
STATUS_LAG_SECONDS = 0.15
"""How long after a dialog's answer the agent may note that it has closed."""
HOOK_LAG_SECONDS = {True: 1.0, False: 1.5}
"""How long after a call its last hook may come, by whether a dialog was seen."""


class Activity(Enum):
    RUNNING = auto()
    IDLE = auto()
    UNKNOWN = auto()


class QuietPeriod(NamedTuple):
    """A period that began and ended with no sign of a call at work."""

    start: float
    end: float
    empty: bool = False
    """Whether it is known that no short command ran in between."""


@dataclass(eq=False)
class CallTiming:
    """What is known of one call so far. Times are in seconds since the epoch."""

    call: ToolCall
    native_id: str
    log: Path | None = None
    """The transcript that will have the call's result."""
    offset: int = 0
    """That file's size when the call was announced."""
    announced: float = field(default_factory=time.time)
    asked: bool = False
    """Whether a permission dialog was seen."""
    answered: bool = False
    """Whether a hook has said that the dialog was answered."""
    dialog_closed: float | None = None
    report: CallReport = field(default_factory=CallReport)
    quiet: list[QuietPeriod] = field(default_factory=list)
    running_since: float | None = None
    """When the process began that was last seen and may be the call's."""
    ended: float | None = None
    """When a hook showed that the call was over."""
    finish_noticed: float = math.inf
    """When its result was first found in the transcript."""
    abandoned: bool = False
    """Whether the agent went on with no hook for the call's end."""
    next: "CallTiming | None" = None
    """The call that followed, if the agent runs one at a time but reports their ends together."""
    next_look: float = 0
    """The earliest time at which to look at the folder again while the call waits."""
    _quiet_since: float | None = None
    _child_usage: int | None = None
    _last_exit: QuietPeriod | None = None
    """The latest period in which a child may have ended unseen, unless one was seen since."""
    _ran_in: QuietPeriod | None = None

    def restart(self) -> None:
        self._quiet_since = self.announced = time.time()

    @property
    def waited(self) -> bool:
        return self.asked or bool(self.quiet)

    @property
    def started(self) -> float | None:
        started = self.report.started
        if started is not None and self.report.estimated and not self.waited:
            return started if started - self.announced > HOOK_LAG_SECONDS[False] else None
        return self.dialog_closed if started is None else started

    @property
    def never_ran(self) -> bool:
        # A call that ran to its end would have had a hook, and one that was cut short a process.
        signs = self.report.finished or self.report.started or self.ended or self.running_since
        return self.report.refused or (self.abandoned and self.waited and not signs)

    @property
    def is_quiet(self) -> bool:
        return self.waited and self._quiet_since is not None and not (self.started or self.ended)

    @property
    def quiet_seconds(self) -> float:
        """For how long the latest looks have found no sign of the call at work."""
        if not (self.is_quiet and self.quiet):
            return 0
        start = self.quiet[-1].end
        for period in reversed(self.quiet):
            if period.end != start:
                break
            start = period.start
        return self.quiet[-1].end - start if self.quiet[-1].end == self._quiet_since else 0

    @property
    def depends_on_time(self) -> bool:
        """Whether `activity` can differ from one moment to another."""
        late = self.started is not None and self.started - self.announced > SHORTEST_WAIT_SECONDS
        following = self.next is not None and (self.next.depends_on_time or self.next.never_ran)
        return late or following or self.waited

    def note_quiet(self, at: float, child_usage: int | None = None) -> None:
        """`child_usage` grows whenever a child of the agent ends. None if that is unknown."""
        if self._quiet_since is not None:
            if at - self._quiet_since < SHORTEST_WAIT_SECONDS:
                return
            empty = child_usage is not None and child_usage == self._child_usage
            start, last = self._quiet_since, self.quiet[-1] if self.quiet else None
            if empty and last and last.empty and last.end == start:  # a dialog can last for hours
                start = self.quiet.pop().start
            self.quiet.append(QuietPeriod(start, at, empty))
            self._last_exit = self._last_exit if empty else self.quiet[-1]
        self._quiet_since, self._child_usage = at, child_usage

    def note_running(self, since: float, child_usage: int | None) -> None:
        if self.waited and self._quiet_since is not None:
            empty = child_usage is not None and child_usage == self._child_usage
            self.quiet.append(QuietPeriod(self._quiet_since, since - 2 * CLOCK_TICK_SECONDS, empty))
        self.running_since, self._quiet_since, self._last_exit = since, None, None

    def note_dialog_closed(self, at: float) -> None:
        """If the call was running well before, the dialog was another call's."""
        running = self.running_since or at
        if self.asked and not (self.dialog_closed or self.next) and at < running + 1:
            self.dialog_closed = min(at - STATUS_LAG_SECONDS, running - CLOCK_TICK_SECONDS)

    def note_end(self, at: float, child_usage: int | None) -> None:
        """If no child has ended since the last quiet period, the command ran in one of them."""
        if self.ended is None and child_usage is not None and child_usage == self._child_usage:
            self._ran_in = self._last_exit
        self.ended = self.ended or at

    def activity(self, at: float) -> Activity:
        if self.never_ran:
            return Activity.IDLE
        if self.next and at >= self.next.announced:
            return self.next.activity(at)
        if (started := self.started) is not None:
            return Activity.IDLE if at < started - CLOCK_TICK_SECONDS else Activity.RUNNING
        # A short command can run unseen in a quiet period, but then its hook soon follows.
        limit = self.ended - HOOK_LAG_SECONDS[self.asked] if self.ended else math.inf
        periods = (each for each in reversed(self.quiet) if each is not self._ran_in)
        in_a_period = any(p.start <= at <= p.end and (p.empty or p.end <= limit) for p in periods)
        since_the_last = self.is_quiet and at >= (self._quiet_since or 0)
        return Activity.UNKNOWN if in_a_period or since_the_last else Activity.RUNNING
