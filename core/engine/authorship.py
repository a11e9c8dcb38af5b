"""Who changed each path, inferred from the tools that were running when it changed."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..model.authors import NOT_SESSIONS, OUTSIDE, TURNTREE
from ..workspace.names import EXACT, Folding
from .call_timing import Activity, CallTiming

COARSE_TIME_SECONDS = 2
"""How early a change time can be on a disk that stores whole seconds."""


class Author(NamedTuple):
    name: str
    """A session id, `OUTSIDE` or `TURNTREE`."""
    uncertain: bool = False

    @property
    def is_session(self) -> bool:
        return self.name not in NOT_SESSIONS


UNKNOWN = Author(OUTSIDE, uncertain=True)
BY_TURNTREE = Author(TURNTREE)


@dataclass(frozen=True)
class RunningTool:
    session: str
    subagent: str | None
    call: str | None
    paths: frozenset[str] | None
    """The paths that the tool may change. None means any path, as for a shell command."""
    announced: bool = True
    """Whether the folder was scanned just before the tool began."""
    timing: CallTiming | None = None
    root: Path = Path()

    @property
    def may_write(self) -> bool:
        return self.paths != frozenset()

    def is_of(self, native_id: str) -> bool:
        return self.timing is not None and self.timing.native_id == native_id


@dataclass(frozen=True)
class Attribution:
    """The changes between one checkpoint of a folder and the next."""

    base: str | None
    """The snapshot that the checkpoint's own changes start from."""
    authors: dict[str, Author]


@dataclass
class _Look:
    """What one look found, and who could have done it."""

    snapshot: str
    paths: list[str]
    tools: tuple[RunningTool, ...] = ()
    background: frozenset[str] = frozenset()
    by: Author | None = None
    base: str | None = None
    """Set if the changes are from before the tools began: the earlier base, with these changes."""
    at: float = field(default_factory=time.time)
    _change_times: dict[str, float] = field(default_factory=dict)

    def activity(self, tool: RunningTool, path: str) -> Activity:
        """What the tool was doing when the path changed."""
        if tool.timing is None:
            return Activity.RUNNING
        # An edit ends with its file changed, so only an earlier look shows someone else's change.
        if not tool.timing.depends_on_time or (path in (tool.paths or ()) and not tool.timing.next):
            return tool.timing.activity(self.at)
        if path not in self._change_times:
            self._change_times[path] = _change_time(tool.root / path)
        changed = self._change_times[path]
        # A file keeps an old time if its folder is moved, and it may have changed again since.
        plausible = tool.timing.announced <= changed < self.at
        return tool.timing.activity(changed if plausible else self.at)

    def renamed(self, old: str, new: str) -> "_Look":
        return replace(
            self,
            tools=tuple(replace(t, session=new) if t.session == old else t for t in self.tools),
            background=frozenset(new if each == old else each for each in self.background),
        )


class _Judged(NamedTuple):
    seen: str | None
    base: str | None
    authors: dict[str, Author]


@dataclass
class Authorship:
    seen: str | None
    """The snapshot from the latest `WorkingFolder.look`."""
    tools: list[RunningTool] = field(default_factory=list)
    background: set[str] = field(default_factory=set)
    """The sessions that have tasks running outside any tool call."""
    authors: dict[str, Author] = field(default_factory=dict)
    folding: Folding = EXACT

    def __post_init__(self) -> None:
        self._previous = self._before_tools = self.seen
        self._provisional: list[_Look] = []
        """The looks since `_settled`, during calls that may yet prove to have been waiting."""
        self._settled = _Judged(None, None, {})
        self._successors: dict[str, str] = {}

    @property
    def base(self) -> str | None:
        """The snapshot from just before the agents' changes."""
        return self._before_tools

    def begin(self, tool: RunningTool) -> None:
        running = ((t.session, t.subagent, t.call) for t in self.tools)
        if tool.call is None or (tool.session, tool.subagent, tool.call) not in running:
            self.tools.append(tool)

    def end(
        self, session: str, subagent: str | None, calls: Collection[CallTiming] | None = None
    ) -> None:
        """End these calls and any unannounced ones, or else all of this agent's or subagent's."""
        self.tools = [
            tool
            for tool in self.tools
            if (tool.session, tool.subagent) != (session, subagent)
            or (calls is not None and tool.timing and tool.timing not in calls)
        ]

    def forget(self, session: str) -> None:
        self.tools = [tool for tool in self.tools if tool.session != session]
        self.background.discard(session)

    def rename(self, old: str, new: str) -> None:
        """Reassign a session's tools and changes to the session that continues it."""
        self.tools = [replace(t, session=new) if t.session == old else t for t in self.tools]
        self.background = {new if each == old else each for each in self.background}
        self.authors = renamed(self.authors, old, new)
        self._successors = {k: new if v == old else v for k, v in self._successors.items()}
        self._successors[old] = new
        self._provisional = [look.renamed(old, new) for look in self._provisional]
        self._settled = self._settled._replace(authors=renamed(self._settled.authors, old, new))

    def observe(self, snapshot: str, paths: Iterable[str], by: Author | None = None) -> None:
        self._add(_Look(snapshot, list(paths), tuple(self.tools), frozenset(self.background), by))

    def observe_before_tools(self, snapshot: str, base: str, paths: Iterable[str]) -> None:
        """Note changes that were made before the tools began, but found later. `base` has them."""
        self._add(_Look(snapshot, list(paths), base=base))

    def judge_now(self, by: Author | None) -> Callable[[str], Author]:
        """Who made a change that is found now, by all that is known of the open calls when asked.

        For the paths that no snapshot has, which are absolute if they are outside the folder.
        """
        look = _Look("", [], tuple(map(_with_all_edits, self.tools)), frozenset(self.background))

        def judge(path: str) -> Author:
            author = by or self._judge(path, look)
            return author._replace(name=self._successors.get(author.name, author.name))

        return judge

    def reconsider(self) -> None:
        """Judge the changes since the last checkpoint again, as more is known of the open calls."""
        timings = {tool.timing for look in self._provisional for tool in look.tools if tool.timing}
        if any(timing.depends_on_time or timing.never_ran for timing in timings):
            self.seen, self._before_tools, authors = self._settled
            self.authors = dict(authors)
            for look in self._provisional:
                self._apply(look)

    def changed_by(self, session: str) -> bool:
        return any(author.name == session for author in self.authors.values())

    def close(self) -> Attribution:
        """Return the attribution for a checkpoint of `seen`, and start the next from there."""
        base = self._before_tools if self._has_agent_changes() else self._previous
        attribution = Attribution(base, self.authors)
        self.restart(self.seen)
        return attribution

    def restart(self, snapshot: str | None) -> None:
        self.seen = self._previous = self._before_tools = snapshot
        self.authors, self._provisional = {}, []

    def rewrite(self, replacement: Callable[[str], str | None]) -> None:
        current = self.seen, self._previous, self._before_tools
        self.seen, self._previous, self._before_tools = (s and replacement(s) for s in current)
        self._provisional = []

    def snapshots(self) -> set[str]:
        looked = [each for look in self._provisional for each in (look.snapshot, look.base)]
        settled = [self._settled.seen, self._settled.base] if looked else []
        return set(filter(None, (self.seen, self._previous, self._before_tools, *looked, *settled)))

    def _add(self, look: _Look) -> None:
        if not any(tool.may_write and tool.timing for tool in self.tools):
            self._provisional = []
        elif look.snapshot != self.seen:
            if not self._provisional:
                self._settled = _Judged(self.seen, self._before_tools, dict(self.authors))
            self._provisional.append(look)
        self._apply(look)

    def _apply(self, look: _Look) -> None:
        if look.base:
            self.authors = dict.fromkeys(look.paths, Author(OUTSIDE)) | self.authors
            self._before_tools = look.base
        for path in () if look.base else look.paths:
            author = look.by or self._judge(path, look)
            earlier = self.authors.get(path, author)
            if earlier.is_session and earlier.name != author.name:
                author = Author(author.name if author.is_session else earlier.name, True)
            elif earlier.uncertain or (earlier != author and self._before_tools != self.seen):
                author = author._replace(uncertain=True)
            self.authors[path] = author
        if not self._has_agent_changes():
            self._before_tools = look.snapshot
        self.seen = look.snapshot

    def _has_agent_changes(self) -> bool:
        return any(author.is_session for author in self.authors.values())

    def _judge(self, path: str, look: _Look) -> Author:
        doing = [(tool, look.activity(tool, path)) for tool in look.tools if tool.may_write]
        tools = [(tool, activity) for tool, activity in doing if activity is not Activity.IDLE]
        naming = [each for each in tools if self.folding.match(path, each[0].paths or ())]
        if suspects := naming or [each for each in tools if each[0].paths is None]:
            running = [tool for tool, activity in suspects if activity is Activity.RUNNING]
            session = (running[-1] if running else suspects[-1][0]).session
            doubt = any(tool.session != session or not tool.announced for tool, _ in suspects)
            return Author(session, doubt or not running)
        if look.background:
            return Author(min(look.background), True)
        # An edit tool changes only its own file, but it may have triggered a formatter.
        return Author(OUTSIDE, bool(tools))


def _with_all_edits(tool: RunningTool) -> RunningTool:
    if tool.paths is None or tool.timing is None:
        return tool
    return replace(tool, paths=tool.paths.union(map(os.path.realpath, tool.timing.call.edits)))


def _change_time(path: Path) -> float:
    """When a path last changed, at the latest. For a deleted one, that is its folder's time."""
    for each in (path, *path.parents):
        with suppress(OSError):
            changed = os.lstat(each).st_ctime
            return changed + COARSE_TIME_SECONDS * changed.is_integer()
    return time.time()


def renamed(authors: dict[str, Author], old: str, new: str) -> dict[str, Author]:
    return {path: by._replace(name=new) if by.name == old else by for path, by in authors.items()}
