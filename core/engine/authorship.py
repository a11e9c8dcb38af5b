"""Who changed each path, inferred from the tools that were running when it changed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..model.authors import NOT_SESSIONS, OUTSIDE, TURNTREE
from ..workspace.names import EXACT, Folding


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

    @property
    def may_write(self) -> bool:
        return self.paths != frozenset()


@dataclass(frozen=True)
class Attribution:
    """The changes between one checkpoint of a folder and the next."""

    base: str | None
    """The snapshot that the checkpoint's own changes start from."""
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

    def begin(self, tool: RunningTool) -> None:
        running = ((t.session, t.subagent, t.call) for t in self.tools)
        if tool.call is None or (tool.session, tool.subagent, tool.call) not in running:
            self.tools.append(tool)

    def end(self, session: str, subagent: str | None, calls: Iterable[str] = ()) -> None:
        """End these calls or, if none is named, all that this agent or subagent has begun."""
        ended = set(calls)
        self.tools = [
            tool
            for tool in self.tools
            if (tool.session, tool.subagent) != (session, subagent)
            or (ended and tool.call is not None and tool.call not in ended)
        ]

    def forget(self, session: str) -> None:
        self.tools = [tool for tool in self.tools if tool.session != session]
        self.background.discard(session)

    def rename(self, old: str, new: str) -> None:
        """Reassign a session's tools and changes to the session that continues it."""
        self.tools = [replace(t, session=new) if t.session == old else t for t in self.tools]
        self.background = {new if each == old else each for each in self.background}
        self.authors = renamed(self.authors, old, new)

    def observe(self, snapshot: str, paths: Iterable[str], by: Author | None = None) -> None:
        for path in paths:
            author = by or self._judge(path)
            earlier = self.authors.get(path, author)
            if earlier.is_session and earlier.name != author.name:
                author = Author(author.name if author.is_session else earlier.name, True)
            elif earlier.uncertain or (earlier != author and self._before_tools != self.seen):
                author = author._replace(uncertain=True)
            self.authors[path] = author
        if not self._has_agent_changes():
            self._before_tools = snapshot
        self.seen = snapshot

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
        self.authors = {}

    def rewrite(self, replacement: Callable[[str], str | None]) -> None:
        current = self.seen, self._previous, self._before_tools
        self.seen, self._previous, self._before_tools = (s and replacement(s) for s in current)

    def snapshots(self) -> set[str]:
        return set(filter(None, (self.seen, self._previous, self._before_tools)))

    def _has_agent_changes(self) -> bool:
        return any(author.is_session for author in self.authors.values())

    def _judge(self, path: str) -> Author:
        naming = [tool for tool in self.tools if self.folding.match(path, tool.paths or ())]
        suspects = naming or [tool for tool in self.tools if tool.paths is None]
        if suspects:
            doubt = any(t.session != suspects[-1].session or not t.announced for t in suspects)
            return Author(suspects[-1].session, doubt)
        if self.background:
            return Author(min(self.background), True)
        # An edit tool changes only its own file, but it may have triggered a formatter.
        return Author(OUTSIDE, any(tool.paths for tool in self.tools))


def renamed(authors: dict[str, Author], old: str, new: str) -> dict[str, Author]:
    return {path: by._replace(name=new) if by.name == old else by for path, by in authors.items()}
