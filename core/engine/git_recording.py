"""Following git's state in one folder: saving it at each look, and noting who changed it."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from msgspec.structs import replace

from ..db.folders import purged_paths
from ..disk import store_errors
from ..gitstate.commits import Commits
from ..gitstate.events import events_between
from ..gitstate.program import GitError
from ..gitstate.reading import branches_in_use
from ..gitstate.saving import Saver
from ..gitstate.state import (
    HEAD,
    INDEX,
    REPOSITORY,
    STASH,
    Changes,
    State,
    branch_of_setting,
    combined,
    is_local_ref,
    short_name,
    with_context,
)
from ..gitstate.store import Lease, StateStore
from ..model.errors import StoreError, describe
from ..model.git import GitEvent, bounded
from ..model.records import Kind
from ..workspace.roots import repository_of
from .authorship import Authorship, RunningTool
from .call_timing import Activity
from .committers import Committers
from .location import Location
from .shared import Shared


@dataclass
class _Found:
    """What one look found changed."""

    session: str | None
    tool: RunningTool | None
    changes: Changes
    events: list[GitEvent]
    lease: Lease
    earlier: bool = False
    """Whether its step has ended without a checkpoint, as one that only ran `git add` does."""


@dataclass(frozen=True)
class GitRecord:
    """git's part of a checkpoint."""

    store: StateStore
    folder: str
    state: State | None
    found: Sequence[_Found]
    lease: Lease
    reports_all: bool

    @property
    def id(self) -> str | None:
        return self.state.id if self.state else None

    def save(self) -> dict[str, Any]:
        """Make it durable, and return the checkpoint's fields."""
        by_agents = combined(each.changes for each in self.found if each.session)
        own = combined(each.changes for each in self.found if not each.earlier)
        with store_errors("save git's state"):
            changes = self.store.save_changes([by_agents, own]) if self.found else None
            self.lease.documents += [changes] if changes else []
            self.store.flush()
            if self.reports_all:
                self.store.note_reported(self.folder, self.id or "")
        return {
            "git_state": self.id,
            "git_branch": self.state.position.branch if self.state else None,
            "git_events": bounded([event for each in self.found for event in each.events]),
            "git_changes": changes,
        }


@dataclass(eq=False)
class GitRecorder:
    folder: str
    location: Location
    authorship: Authorship
    shared: Shared
    state: State | None = None
    """As of the latest look. None without a repository."""
    problem: str | None = None
    """Why the latest look could not save it."""
    _told: str | None = None
    _lease: Lease | None = None
    _saver: Saver | None = None
    _looked: bool = False
    _found: list[_Found] = field(default_factory=list)
    _claimed: dict[str, str | None] = field(default_factory=dict)
    """The value that this folder's tools last gave each item that worktrees share."""

    def __post_init__(self) -> None:
        self.committers = Committers(self.location, self.authorship, self.shared)
        _RECORDERS.add(self)

    @property
    def store(self) -> StateStore:
        return StateStore.at(self.shared.home.git_states(self.location.record.project))

    @property
    def purged(self) -> Sequence[str]:
        return purged_paths(self.shared.reader, self.location.record.project)

    @property
    def pending(self) -> tuple[GitEvent, ...]:
        """What has happened since the last checkpoint."""
        return tuple(event for each in self._found for event in each.events)

    @contextmanager
    def looking(self, full: bool, when_read: Callable[[], None]) -> Iterator[Callable[[], None]]:
        """Wraps a scan, in its thread. It gives a `when_read` that waits until git is read too."""

        def save() -> None:
            saver.save()
            saver.store.flush()

        def when_both_read() -> None:
            reading.result()
            when_read()

        saver, tools = self._open(), tuple(self.authorship.tools)
        try:
            self.committers.judge(tools)
        except StoreError as error:  # the files are recorded all the same
            logging.error("In %r: %s", self.location.root, error.message)
        if full or not self._looked:
            with ThreadPoolExecutor(1) as pool:  # alongside the scan
                reading = pool.submit(self._attempt, lambda: saver.read(thorough=True))
                saving = pool.submit(lambda: None if self.problem else self._attempt(save))
                yield when_both_read
            saving.result()
        else:
            self._attempt(saver.read)
            yield when_read
        if not self.problem:
            self._attempt(lambda: self._note(saver, tools))

    def changed_by(self, session: str) -> bool:
        return any(each.session == session and each.tool and each.events for each in self._found)

    def record(self, kind: Kind | None, session: str | None) -> GitRecord:
        """For a checkpoint. A step or a turn gets only what its own session did."""

        def is_taken(each: _Found) -> bool:
            if kind in (Kind.STEP, Kind.TURN):
                return each.session == session and (kind is Kind.TURN or each.tool is not None)
            return True

        if self.problem and self.problem != self._told:
            self.shared.gaps.note(self.location.root, self.problem)
        self._told = self.problem
        taken = list(filter(is_taken, self._found))
        self._found = [each for each in self._found if not is_taken(each)]
        store, state = self.store, None if self.problem else self.state
        reports_all = self._looked and not (self.pending or self.problem)
        lease = store.lease(state.id if state else None)
        return GitRecord(store, self.folder, state, taken, lease, reports_all)

    def accept(self) -> None:
        """Take the present state as turntree's own doing, which makes no event. Use a thread."""
        saver = self._open()

        def look() -> None:
            saver.read(True)
            self.state, self._looked = saver.save(), True
            self._lease = self.store.lease(id := self.state.id if self.state else "")
            self.store.note_reported(self.folder, id)

        self._attempt(look)

    def of_repository(self) -> "GitRecorder":
        """This or, for a folder inside a repository, a recorder that has saved that one just now.

        Use a thread.
        """
        location = self.location
        if (top := repository_of(location.root)) in (None, location.root):
            return self
        there = Location(replace(location.record, root=str(top)), location.store, self.shared.home)
        outer = GitRecorder(f"{self.folder}-repository", there, Authorship(None), self.shared)
        outer.accept()
        return outer

    def close(self) -> None:
        self._saver = None

    def _open(self) -> Saver:
        saver, root = self._saver, self.location.root
        if saver is None or saver.root != root or saver.store is not self.store:
            saver = self._saver = Saver(root, self.store, self.purged)
        return saver

    def _attempt(self, work: Callable[[], object]) -> None:
        """The files are recorded even if git's state cannot be."""
        try:
            work()
            self.problem = None
        except (OSError, GitError, StoreError) as error:
            problem = f"git's state could not be saved: {describe(error)}"
            if problem != self.problem:
                logging.error("In %r: %s", self.location.root, problem)
            self.problem = problem

    def _note(self, saver: Saver, tools: Sequence[RunningTool]) -> None:
        store, old, new, known = saver.store, self.state, saver.save(), self._looked
        self.state, self._looked = new, True
        _keeps_old, self._lease = self._lease, store.lease(new.id if new else None)
        for each in self._found:
            each.earlier |= bool(each.tool and each.tool not in tools and not each.events)
        if not known:
            if (reported := store.reported(self.folder)) is None:
                return
            old = store.load(reported) if reported and store.has(reported) else None
            if reported and old is None:
                return
        if (old and old.id) == (new and new.id) or not (either := new or old):
            return
        tool = _suspect(tools, saver.reader.changed_at)
        session = tool.session if tool else min(self.authorship.background, default=None)
        if old and new and not old.is_replaced_by(new):
            changes = self._own(store.changes_between(old, new), old, new, tool)
        else:
            changes = {REPOSITORY: (old.id if old else None, new.id if new else None)}
        commits = Commits(store.readable(either, self.location.root))
        events = events_between(old, new, changes, commits, self.location.root)
        if events or (session and changes):
            lease = store.lease(changes=(changes := with_context(changes, new)))
            self._found.append(_Found(session, tool, changes, events, lease))

    def _own(self, changes: Changes, old: State, new: State, tool: RunningTool | None) -> Changes:
        """The changes that a revert can take back, without what other worktrees did."""
        private = HEAD, old.branch_ref, new.branch_ref
        own = {n: c for n, c in changes.items() if n in private or n.startswith(INDEX)}
        shared = {
            name: change
            for name, change in changes.items()
            if name not in own and (name == STASH or is_local_ref(branch_of_setting(name) or name))
        }
        elsewhere = branches_in_use(self.location.root)[1] if shared else set()
        project = self.location.record.project
        peers = [
            e for e in list(_RECORDERS) if e is not self and e.location.record.project == project
        ]
        peers = [e for e in peers if new.linked or (e.state and e.state.linked)]
        busy = any(each.paths is None for peer in peers for each in peer.authorship.tools)
        words = set(re.split(r"[\s;&|()'\"]+", _command(tool)))
        for name, (before, after) in shared.items():
            ref = branch_of_setting(name) or name
            if name == STASH and after:
                on = re.findall(r"\t(?:WIP on|On) ([^:]+):", after.removeprefix(before or ""))
                is_theirs = len(after) > len(before or "") and set(on) <= set(
                    map(short_name, elsewhere)
                )
                if is_theirs and on:
                    continue
            is_named = short_name(ref) in words and not (ref in elsewhere and before)
            is_claimed = any(peer._claimed.get(name, "") == after for peer in peers)
            if is_named or not (ref in elsewhere or busy or is_claimed):
                own[name] = before, after
        if tool:
            claimed = (name for name in own if name == STASH or is_local_ref(name))
            self._claimed |= {name: own[name][1] for name in claimed}
        return own


_RECORDERS: WeakSet[GitRecorder] = WeakSet()


def _suspect(tools: Sequence[RunningTool], at: float) -> RunningTool | None:
    """The command that most likely changed git. An edit tool never does."""
    commands = [tool for tool in tools if tool.paths is None]
    running = [t for t in commands if not t.timing or t.timing.activity(at) is not Activity.IDLE]
    naming = [tool for tool in running if re.search(r"\bgit\b", _command(tool))]
    return next(reversed(naming or running), None)


def _command(tool: RunningTool | None) -> str:
    return tool.timing.call.subject if tool and tool.timing else ""
