"""Finding the changes that destroyed content: files deleted, or largely overwritten."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import chain, islice
from posixpath import basename
from typing import NamedTuple

from ...db.changes import authors
from ...db.reader import Reader
from ...model.authors import GIT, NOT_SESSIONS
from ...model.errors import StoreError
from ...model.records import Checkpoint, Kind, Status
from ...objects.snapshots import compare
from ...objects.store import ObjectStore

OVERWRITTEN_SHARE = 0.25
"""A file that loses less of its content than this was only edited."""
_SOURCES = 20
"""How many of a step's removed files are tried as the source of one that it added."""
_SAMPLES = 16
_SAMPLE_BYTES = 32


class Damage(NamedTuple):
    checkpoint: Checkpoint
    """The first checkpoint after the damage."""
    before: Checkpoint
    """The checkpoint with the lost content: the parent, or `checkpoint` itself in its `base`."""
    lost: dict[str, int]
    """About how many bytes each path lost."""
    lost_by_user: int
    """How many of those bytes were in files that no agent had written."""


class LossCounter:
    """Measures the bytes lost in one project's changes. Cached, as measuring reads the files."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._measured: dict[tuple[str, str], dict[str, int]] = {}

    def between(self, old: str, new: str, but: Container[str] = ()) -> dict[str, int]:
        if (old, new) not in self._measured:
            try:
                self._measured[old, new] = dict(self._measure(old, new))
            except StoreError as error:
                logging.warning("Cannot tell what a checkpoint destroyed: %s", error)
                return {}
        return {path: lost for path, lost in self._measured[old, new].items() if path not in but}

    def forget_all_but(self, snapshots: set[str | None]) -> None:
        self._measured = {k: v for k, v in self._measured.items() if snapshots.issuperset(k)}

    def _measure(self, old: str, new: str) -> Iterator[tuple[str, int]]:
        differences = compare(self._store, old, new)
        moved = {each.new.blob for each in differences if each.new}
        for each in differences:
            if not (each.old and each.old.blob) or each.old.blob in moved:
                continue
            size = self._store.blob_size(each.old.blob)
            share = 1.0
            if size and each.new and each.new.blob:
                share = lost_share(*map(self._store.read_blob, (each.old.blob, each.new.blob)))
            if size and share >= OVERWRITTEN_SHARE:
                yield each.path, round(size * share) or 1


def lost_share(old: bytes, new: bytes) -> float:
    """About how much of `old` is nowhere in `new`. Sampling suits text and binary files alike."""
    starts = range(0, len(old), max(_SAMPLE_BYTES, len(old) // _SAMPLES))
    samples = [(start, old[start : start + _SAMPLE_BYTES]) for start in starts]
    missing = sum(not (new.startswith(part, start) or part in new) for start, part in samples)
    return max(missing / len(samples), 1 - len(new) / len(old))


def find_damage(
    reader: Reader, meter: LossCounter, project: str, log: list[Checkpoint], since: str
) -> dict[str, list[Damage]]:
    """Each folder's damage since a time, newest first. The latest is included however old.

    `log` is all of a project's checkpoints, oldest first.
    """
    meter.forget_all_but({snapshot for each in log for snapshot in (each.snapshot, each.base)})
    by_id = {each.id: each for each in log}
    writers = _Authors(reader, project)
    next_files: dict[str | None, str] = {}
    found: dict[str, list[Damage]] = defaultdict(list)
    for checkpoint in reversed(log):
        # If thinning removed the files, the damage shows in the next checkpoint with files.
        after = checkpoint.base or checkpoint.snapshot or next_files.get(checkpoint.id)
        if after is None:
            continue
        next_files[checkpoint.parent] = after
        if checkpoint.created_at < since and checkpoint.folder in found:
            continue
        parent = by_id.get(checkpoint.parent or "")
        for before, old, new in _changes(parent, checkpoint, after):
            # What turntree itself overwrites is protected by its safety checkpoint.
            if old == new or before.kind is Kind.SAFETY:
                continue
            # What a checkout or the like replaces is still in git.
            if lost := meter.between(old, new, but=writers.by_git.get(checkpoint.seq, ())):
                users_files = [path for path in lost if not writers.by_agent(path, checkpoint.seq)]
                by_user = sum(lost[path] for path in users_files)
                found[checkpoint.folder].append(Damage(checkpoint, before, lost, by_user))
    return found


def _changes(
    parent: Checkpoint | None, checkpoint: Checkpoint, start: str
) -> Iterator[tuple[Checkpoint, str, str]]:
    """Yield the checkpoint's own change, then the preceding one, as (holder, old, new)."""
    if checkpoint.base and checkpoint.snapshot:
        holder = parent if parent and parent.snapshot == checkpoint.base else checkpoint
        yield holder, checkpoint.base, checkpoint.snapshot
    if parent and parent.snapshot:
        yield parent, parent.snapshot, start


class _Authors:
    def __init__(self, reader: Reader, project: str) -> None:
        self._changes: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
        self._removed: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        """The removed paths, by checkpoint `seq` and base name."""
        self.by_git: dict[int, set[str]] = defaultdict(set)
        """The paths that git changed, by checkpoint `seq`."""
        for seq, path, author, status in authors(reader, project):
            if author == GIT:
                self.by_git[seq].add(path)
            self._changes[path].append((seq, author, status))
            if status == Status.REMOVED:
                self._removed[seq][basename(path)].append(path)

    def by_agent(self, path: str, before: int) -> bool:
        """Whether an agent was the last to write a file. A move does not count as a write.

        The snapshots may be gone, so a file added while others were removed counts as moved.
        """
        waiting, seen = [(path, before)], {(path, before)}
        while waiting:
            path, before = waiting.pop()
            changes = self._changes[path]
            if not (earlier := bisect_left(changes, (before, "", ""))):
                return False
            seq, author, status = changes[earlier - 1]
            if author in NOT_SESSIONS:
                return False
            if status == Status.ADDED and (removed := self._removed.get(seq)):
                sources = removed.get(basename(path)) or islice(
                    chain.from_iterable(removed.values()), _SOURCES
                )
                fresh = {(source, seq) for source in sources} - seen
                seen |= fresh
                waiting += fresh
        return True
