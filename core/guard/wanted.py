"""Reading from the log which versions a restore, a revert or an undo would bring back."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from ..model.authors import NOT_SESSIONS, TURNTREE
from ..model.guard_log import Happened, LogEntry, Version
from ..model.guarded import GuardedChange
from ..model.guarded_groups import MADE_LATER
from .repositories import ends_repository, repository_of
from .store import GuardStore

DELETED_BY_YOU = "it was deleted outside the agent"
DELETED_LATER = "it was deleted later"

_REMOVALS = (Happened.DELETED, Happened.MOVED)
_DESTRUCTIVE = (*_REMOVALS, Happened.OVERWRITTEN)
_WRITES = (Happened.CREATED, Happened.OVERWRITTEN, Happened.APPENDED)


@dataclass(frozen=True)
class Wish:
    version: Version | None
    """None if the path is to go, which only an undo or a redo asks."""
    stays_missing: str | None = None
    """Why a missing file comes back only if it is asked for."""
    destroyed: bool = True
    """False if no agent destroyed it, so that its loss is worth no mention unless asked."""
    earlier: Version | None = None
    """What to fall back on if the version is lost."""

    @property
    def is_made_later(self) -> bool:
        return self.stays_missing == MADE_LATER


@dataclass(frozen=True)
class Wanted:
    since: int = 0
    """The mark that the versions are from."""
    wishes: dict[str, Wish] = field(default_factory=dict)
    lost_folders: dict[str, GuardedChange] = field(default_factory=dict)
    """What was deleted without having been guarded, with what to say of it."""
    is_exact: bool = False
    """Whether the versions were all saved at one moment, with databases' side files."""
    gone_repositories: frozenset[str] = frozenset()
    """Each `.git` that was deleted or replaced, and has not been restored since."""


def since_mark(
    store: GuardStore, mark: int, deleted_as_recorded: Collection[str], watched: Collection[str]
) -> Wanted:
    """For a restore. `deleted_as_recorded` has the recorded paths that agents have deleted.

    `watched` has the sessions of watched commands, whose changes are never in doubt.
    """
    log = store.entries(mark)
    wishes, gone = _repositories(store, log, _by_agent, watched)
    for path, entries in _by_path(log).items():
        if wish := _wish(entries, _by_agent, watched, path in deleted_as_recorded, DELETED_BY_YOU):
            wishes[path] = wish
    return Wanted(mark, wishes, gone_repositories=gone)


def of_work(
    store: GuardStore,
    after: int,
    until: int | None,
    author: str | None,
    one_step: bool,
    watched: Collection[str],
) -> Wanted:
    """For a revert of one author's changes between two marks or, with None, of everyone's.

    Steps that destroy nothing get no checkpoint, so the marks of `one_step` take those in too.
    """

    def is_own(entry: LogEntry) -> bool:
        return author in (None, entry.author) and entry.happened is not Happened.LEFT

    log = store.entries(after, until)
    own = list(filter(is_own, log))
    counted = [e for e in own if not (one_step and e.happened is Happened.CREATED)]
    wishes, gone = _repositories(store, counted, is_own, watched)
    everyones = _by_path(log)
    for path, entries in _by_path(own).items():
        if one_step:
            entries = _last_destruction(everyones[path], is_own) or entries[-1:]
        if wish := _wish(entries, is_own, watched, False, DELETED_LATER):
            wishes[path] = wish
    return Wanted(own[0].number - 1 if own else after, wishes, gone_repositories=gone)


def before_operation(store: GuardStore, after: int, until: int) -> Wanted:
    """For an undo or a redo: all that an operation saved, before it changed those paths."""
    saved = (each for each in store.entries(after, until) if each.happened is Happened.SAVED)
    return Wanted(until, {each.path: Wish(each.before) for each in saved}, is_exact=True)


def mark_at(store: GuardStore, time: float) -> int:
    """For a checkpoint with no mark in this store, such as one from an earlier release."""
    later = (entry.number - 1 for entry in store.entries() if entry.at > time)
    return next(later, store.database.marks()[1])


def _last_destruction(
    entries: list[LogEntry], is_own: Callable[[LogEntry], bool]
) -> list[LogEntry]:
    """What came before another program's write was an earlier step, and is out of date."""
    found: list[LogEntry] = []
    for entry in reversed(entries):
        if entry.happened.destroys and is_own(entry):
            found.append(entry)
        elif found and entry.happened in _WRITES and not is_own(entry):
            break
    return found[::-1]


def _by_agent(entry: LogEntry) -> bool:
    return entry.author not in NOT_SESSIONS or entry.uncertain


def _is_agents_own(
    created: LogEntry, by_agent: Callable[[LogEntry], bool], watched: Collection[str]
) -> bool:
    return by_agent(created) and (created.author in watched or not created.uncertain)


def _repositories(
    store: GuardStore,
    log: list[LogEntry],
    by_agent: Callable[[LogEntry], bool],
    watched: Collection[str],
) -> tuple[dict[str, Wish], frozenset[str]]:
    """All of a `.git` is from one moment: just before it was deleted, or else the log's start."""
    changed: dict[str, list[LogEntry]] = {}
    for entry in log:
        if top := repository_of(entry.path):
            changed.setdefault(top, []).append(entry)
    moments, gone = {}, set()
    for top, entries in changed.items():
        end, made_later, restored, stays_missing = None, False, False, None
        for entry in entries:
            if entry.happened is Happened.CREATED and entry.path == f"{top}/HEAD":
                restored = entry.author == TURNTREE
                made_later |= not end and not restored and _is_agents_own(entry, by_agent, watched)
            elif ends_repository(entry):
                if by_agent(entry) or entry.author != TURNTREE:
                    end = end if end and by_agent(end) and not restored else entry
                    stays_missing = None if by_agent(entry) else DELETED_BY_YOU
                restored = False
        first = next(each for each in entries if not end or each.at == end.at)
        moments[top] = first.number, MADE_LATER if made_later else stays_missing
        gone |= {top} if end and not restored else set()
    versions: dict[str, Wish] = {}
    for entry in store.entries(min(start for start, _ in moments.values()) - 1) if moments else ():
        start, stays_missing = moments.get(repository_of(entry.path) or "", (math.inf, None))
        if entry.number >= start and entry.happened not in (Happened.SAVED, Happened.FOUND):
            versions.setdefault(entry.path, Wish(entry.before, stays_missing, not stays_missing))
    return {path: wish for path, wish in versions.items() if wish.version}, frozenset(gone)


def _by_path(entries: Iterable[LogEntry]) -> dict[str, list[LogEntry]]:
    paths: dict[str, list[LogEntry]] = {}
    for entry in entries:
        if entry.happened is not Happened.SAVED and not repository_of(entry.path):
            paths.setdefault(entry.path, []).append(entry)
    return paths


def _wish(
    entries: list[LogEntry],
    by_agent: Callable[[LogEntry], bool],
    watched: Collection[str],
    deleted_as_recorded: bool,
    otherwise: str,
) -> Wish | None:
    """The version that an agent first destroyed, unless it made that file; else the earliest."""
    earliest = next((each.before for each in entries if each.happened is not Happened.FOUND), None)
    destroyed, own_destroyed, agents_own, deleted = None, None, False, False
    for entry in entries:
        if entry.happened is Happened.CREATED:
            if entry.author != TURNTREE:
                agents_own = _is_agents_own(entry, by_agent, watched)
            continue
        left = entry.happened is Happened.LEFT and deleted_as_recorded and entry is entries[-1]
        destroys = left or (entry.happened in _DESTRUCTIVE and by_agent(entry))
        if destroys and not agents_own:
            destroyed = destroyed or entry.before
        elif destroys and entry.happened is Happened.DELETED:
            own_destroyed = entry.before
        if left or (entry.happened in _REMOVALS and (destroys or entry.author != TURNTREE)):
            deleted = destroys
    if (version := destroyed or earliest) is None:
        return Wish(own_destroyed, MADE_LATER, False) if own_destroyed and deleted else None
    return Wish(version, None if deleted else otherwise, destroyed is not None, earliest)
