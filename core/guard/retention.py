"""Ranking a guard store's earlier versions: which go first when room is short, and which stay."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from ..db.guard_upkeep import Earlier, earlier_versions
from ..model.authors import NOT_SESSIONS, OUTSIDE, TURNTREE
from ..model.guard_log import Happened, Held
from .files import CHUNK, split_digests
from .store import GuardStore

AS_LARGE = 0.9
"""Later damage is protected instead of earlier damage if it is at least this share of its size."""
REPEATED = 0.5
"""A path's loss is routine, like a rebuild's, if it later loses this share of it again."""


class Rank(IntEnum):
    CHURN = auto()
    """No step destroyed it."""
    CHECKPOINTED = auto()
    """Nor did one destroy this, but it went lately, and a manual checkpoint had it."""
    OLD = auto()
    REPEATED = auto()
    DESTROYED = auto()
    WAY_BACK = auto()
    """It stays even over the budget."""
    PINNED = auto()
    """A pin or an undo needs it, so not even `gc --older-than` takes it."""


@dataclass(frozen=True)
class Timeline:
    """What a folder's checkpoints say about its log. The lists are sorted."""

    since: float
    """The time at which the safety period begins."""
    marks: Sequence[int] = ()
    pinned: Sequence[int] = ()
    manual: Sequence[int] = ()
    doubtful: Sequence[int] = ()
    """The marks of checkpoints after a gap, where an agent's change may look like the user's."""
    open_gap: bool = False
    undo: Sequence[tuple[int, int]] = ()
    """The ranges of entries that the next undo or redo would read, however old they are."""

    def step_of(self, entry: Earlier) -> int:
        """The index of the first mark at or after an entry."""
        return bisect_left(self.marks, entry.number)

    def is_by_a_step(self, entry: Earlier) -> bool:
        if entry.author == OUTSIDE and not entry.uncertain:
            mark = self._mark_after(entry)
            doubted = self.open_gap if mark is None else _any_between(self.doubtful, mark, mark + 1)
            return doubted and entry.happened.destroys
        return entry.happened.destroys and entry.author != TURNTREE

    def is_pinned(self, entry: Earlier) -> bool:
        """A pinned checkpoint keeps what was there then, and what its own step destroyed."""
        mark = self._mark_after(entry) if entry.author not in NOT_SESSIONS else None
        return (
            _any_between(self.pinned, entry.since, entry.number)
            or (mark is not None and _any_between(self.pinned, mark, mark + 1))
            or (entry.author == TURNTREE and entry.at >= self.since)
            or any(after < entry.number <= until for after, until in self.undo)
        )

    def least_rank(self, entry: Earlier) -> Rank:
        if self.is_by_a_step(entry):
            return Rank.OLD
        checkpointed = _any_between(self.manual, entry.since, entry.number)
        return Rank.CHECKPOINTED if checkpointed and entry.at >= self.since else Rank.CHURN

    def reaches(self, entry: Earlier) -> bool:
        """Whether the path had these bytes at some checkpoint."""
        return _any_between(self.marks, entry.since, entry.number)

    def _mark_after(self, entry: Earlier) -> int | None:
        return self.marks[step] if (step := self.step_of(entry)) < len(self.marks) else None


@dataclass
class Ranked:
    """Bytes that only earlier versions use."""

    content: int
    rank: Rank
    entries: list[Earlier]

    @property
    def latest(self) -> Earlier:
        return self.entries[-1]


def rank_versions(store: GuardStore, timeline: Timeline) -> list[Ranked]:
    """The first to go comes first."""
    entries = earlier_versions(store.database)
    recent = [each for each in entries if each.at >= timeline.since and timeline.is_by_a_step(each)]
    ranks = _rank_destruction(store, timeline, recent)
    contents: dict[int, Ranked] = {}
    for each in entries:
        rank = ranks.get(each.number) or timeline.least_rank(each)
        ranked = contents.setdefault(each.content, Ranked(each.content, rank, []))
        ranked.rank = max(ranked.rank, Rank.PINNED if timeline.is_pinned(each) else rank)
        ranked.entries.append(each)
    return sorted(contents.values(), key=lambda each: (each.rank, each.latest.number))


def bytes_of(store: GuardStore, versions: Iterable[Ranked]) -> int:
    """Counting a chunk that they share once."""
    chunks: dict[bytes, int] = {}
    whole = 0
    for each in versions:
        if each.latest.held is not Held.CHUNKS:
            whole += each.latest.size
        for number, digest in enumerate(_digests(store, each.content)):
            chunks[digest] = min(CHUNK, each.latest.size - number * CHUNK)
    return whole + sum(chunks.values())


def _rank_destruction(
    store: GuardStore, timeline: Timeline, recent: list[Earlier]
) -> dict[int, Rank]:
    """By entry. No amount of overwriting one file pushes out what happened to others."""
    by_path: dict[str, list[Earlier]] = defaultdict(list)
    for each in recent:
        by_path[each.path].append(each)
    first = {own[0]: own[0].size for own in by_path.values()}
    only = {each: size for each, size in first.items() if len(by_path[each.path]) == 1}
    deleted = {each: size for each, size in first.items() if each.happened is Happened.DELETED}
    one_off = {e: size for own in by_path.values() for e, size in _not_repeated(store, own)}
    ranks = {each.number: Rank.REPEATED for each in recent}
    ranks |= {each.number: Rank.DESTROYED for each in (*first, *one_off)}
    latest = min(timeline.step_of(recent[-1]), len(timeline.marks)) if recent else 0
    kept = [each for each in recent if timeline.step_of(each) == latest]
    for sizes in (first, only, deleted, one_off):
        kept += _in_largest_steps(timeline, sizes)
    return ranks | {each.number: Rank.WAY_BACK for each in kept}


def _not_repeated(store: GuardStore, own: list[Earlier]) -> Iterator[tuple[Earlier, int]]:
    """One path's versions that lost much more than any later one did, with the bytes lost."""
    if len(own) == 1:
        yield own[0], own[0].size
        return
    now, most = store.current(own[0].path), -1
    later = set(_digests(store, now.version.content if now else None))
    for each in reversed(own):
        digests = _digests(store, each.content)
        lost = each.size
        if digests and each.happened is not Happened.DELETED:
            lost = min(lost, CHUNK * len(set(digests) - later))
        if most < lost * REPEATED:
            yield each, lost
        later, most = set(digests), max(most, lost)


def _in_largest_steps(timeline: Timeline, sizes: dict[Earlier, int]) -> list[Earlier]:
    """Of the steps that destroyed more than any since: the latest two, and the largest two."""
    steps: dict[int, list[Earlier]] = defaultdict(list)
    for each in sizes:
        steps[timeline.step_of(each)].append(each)
    found, largest = [], 0
    for step in sorted(steps, reverse=True):
        if (size := sum(sizes[each] for each in steps[step])) * AS_LARGE > largest:
            found.append(step)
            largest = size
    return [each for step in {*found[:2], *found[-2:]} for each in steps[step]]


def _digests(store: GuardStore, id: int | None) -> list[bytes]:
    content = None if id is None else store.database.content(id)
    return split_digests(content.digests) if content and content.held is Held.CHUNKS else []


def _any_between(marks: Sequence[int], start: int, end: int) -> bool:
    return bisect_left(marks, start) < bisect_left(marks, end)
