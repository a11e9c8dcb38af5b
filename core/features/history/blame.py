"""Who wrote each line of a file.

The file's changes are replayed from the first, on every branch and under each of its names. A
line that a change adds is its author's, unless it came back from an earlier version.
"""

import sys
from array import array
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from ...db.changes import changes_to, git_steps_after_edits
from ...db.checkpoints import branch_now, files_of, lineage
from ...db.reader import Reader
from ...model.authors import GIT, OUTSIDE, TURNTREE
from ...model.blame import BlamedLine, Origin, Revision
from ...model.errors import NotFoundError, RefusedError
from ...model.files import EntryKind
from ...model.records import Checkpoint, Status
from ...objects.diff import HUGE, content, is_binary, quick_edits, split_lines
from ...objects.git_lines import GitLines, digest
from ...objects.snapshots import blob_at, entry_at
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.git_moves import edits_directly, runs_git
from ...workspace.names import EXACT, Folding
from ...workspace.spelling import in_snapshot
from .returning import EarlierVersions, Reach, Version, is_common, pack, with_common
from .revisions import find_prompt, renamed_from

_ORIGINS = {OUTSIDE: Origin.OUTSIDE, TURNTREE: Origin.TURNTREE, GIT: Origin.GIT}
_WHITESPACE = b" \t\r\f\v"


class _Credit(NamedTuple):
    origin: Origin
    revision: Revision | None = None
    by_step: bool = False
    """Whether the revision's step made the change, which did not come before it."""


class _Point(NamedTuple):
    """A checkpoint, as a place in the tree."""

    checkpoint: str
    branch: str
    seq: int


def blame(
    reader: Reader,
    store: ObjectStore,
    tip: Checkpoint,
    path: str,
    now: str | None = None,
    folding: Folding = EXACT,
    ignore_whitespace: bool = False,
) -> list[BlamedLine]:
    """Blame the file at `tip`, or in the later snapshot `now`."""
    saved = files_of(tip)
    path = in_snapshot(store, now or saved, path, folding)
    entry, name = entry_at(store, now or saved, path), legible_name(path)
    if entry is None:
        raise NotFoundError(
            f"There is no recorded file '{name}'.", "`turntree history` finds deleted files."
        )
    if entry.kind is EntryKind.FOLDER:
        raise RefusedError(f"'{name}' is a folder.")
    data = content(store, entry)
    if is_binary(data) or len(data) > HUGE:
        raise RefusedError(f"'{name}' is binary, or over {HUGE >> 20} MB.")

    at_tip = path if blob_at(store, saved, path) else renamed_from(store, saved, now, path) or path
    is_unsaved = blob_at(store, saved, at_tip) != entry.blob
    replay = _Replay(reader, store, ignore_whitespace)
    point = _Point(tip.id, branch_now(reader, tip), tip.seq)
    # After a restore of only the conversation, the files are those of a later checkpoint.
    last_seq = sys.maxsize if is_unsaved else tip.seq
    for revision in _revisions(reader, store, tip.project, {path, at_tip}, last_seq):
        replay.apply(revision)
    version = replay.version_in(saved, at_tip, point, tip.seq)
    version = replay.change(version, entry.blob, point, _Credit(Origin.UNSAVED), Reach.ANY_BRANCH)
    numbers = version.credits()
    for number in set(numbers):
        if credited := replay.credits[number].revision:
            find_prompt(reader, credited)
    lines = enumerate(zip(split_lines(data), numbers, strict=True), 1)
    return [_blamed(line, text, replay.credits[number]) for line, (text, number) in lines]


def _blamed(line: int, data: bytes, credit: _Credit) -> BlamedLine:
    origin, revision, by_step = credit
    by_agent = revision if origin is Origin.AGENT else None
    return BlamedLine(
        line=line,
        text=data.removesuffix(b"\n").decode(errors="surrogateescape"),
        origin=origin,
        checkpoint=revision.checkpoint if revision else None,
        created_at=revision.created_at if revision else None,
        step=revision.label if revision and by_step else None,
        prompt=by_agent.prompt if by_agent else None,
        agent=by_agent.agent if by_agent else None,
        session=by_agent.author if by_agent else None,
        uncertain=bool(by_agent and by_agent.uncertain),
    )


def _revisions(
    reader: Reader, store: ObjectStore, project: str, paths: set[str], last_seq: int
) -> list[Revision]:
    """The changes to these paths and to those that they were renamed from, oldest first."""
    found, waiting, known = [], sorted(paths), set(paths)
    while waiting:
        path, added = waiting.pop(), set[str | None]()
        found += git_steps_after_edits(reader, project, path, last_seq)
        for each in reversed(changes_to(reader, project, path, last_seq)):
            if each.status is Status.ADDED and each.snapshot:
                # A large checkout is slow to search, and needless if the file only came back.
                blob = blob_at(store, each.snapshot, path)
                if each.author != GIT or blob not in added:
                    each.old_path = renamed_from(store, each.previous, each.snapshot, path)
                added.add(blob)
            if each.old_path and each.old_path not in known:
                known.add(each.old_path)
                waiting.append(each.old_path)
            found.append(each)
    return sorted(found, key=lambda each: each.seq)


class _Replay:
    def __init__(self, reader: Reader, store: ObjectStore, ignore_whitespace: bool) -> None:
        self._reader, self._store, self._ignore_whitespace = reader, store, ignore_whitespace
        self.credits: list[_Credit] = []
        self._read = lru_cache(4)(self._read_blob)
        self._earlier = EarlierVersions(self._read)
        self._git_lines = GitLines(store)
        self._after_git = self._git_lines.checkpoints()
        self._versions: dict[tuple[str, str], list[Version]] = defaultdict(list)
        """By branch and path, oldest first."""
        self._lineages: dict[str, dict[str, int]] = {}

    def apply(self, revision: Revision) -> None:
        point = _Point(revision.checkpoint, revision.branch, revision.seq)
        path, start = revision.path, revision.previous or revision.base
        if revision.snapshot and start:
            version = self._apply(revision, point, start, revision.snapshot)
        else:  # Its files were thinned, so who wrote what by then is no longer known.
            version = Version(None, point.branch, point.seq)
        self._versions[point.branch, path].append(version)

    def _apply(self, revision: Revision, point: _Point, start: str, snapshot: str) -> Version:
        path, old_path, base = revision.path, revision.old_path or revision.path, revision.base
        version = self.version_in(start, old_path, point, point.seq - 1)
        blob = blob_at(self._store, snapshot, path)
        origin = _ORIGINS.get(revision.author, Origin.AGENT)
        by_step = origin in (Origin.AGENT, Origin.TURNTREE)
        credit = _Credit(origin, revision, by_step or (origin is Origin.GIT and revision.by_step))
        label = revision.label if revision.by_step else ""
        by_git = origin is Origin.GIT or runs_git(label) or point.checkpoint in self._after_git
        if base and base != start:
            # Changes made before the step began are not the step's own.
            in_base = blob_at(self._store, base, path) or blob_at(self._store, base, old_path)
            if origin is Origin.AGENT or (in_base != blob and origin is not Origin.TURNTREE):
                first = _Credit(Origin.OUTSIDE, revision)
            else:
                first = credit._replace(by_step=origin is Origin.TURNTREE)
            reach = Reach.SURE if by_git or origin is Origin.TURNTREE else Reach.ANY_BRANCH
            version = self.change(version, in_base, point, first, reach)
        if origin is Origin.AGENT and edits_directly(label, path):
            reach = Reach.NONE
        elif by_git or origin is Origin.TURNTREE:
            reach = Reach.SURE
        else:
            reach = Reach.WHOLE_FILE if origin is Origin.AGENT else Reach.THIS_BRANCH
        return self.change(version, blob, point, credit, reach)

    def version_in(self, snapshot: str, path: str, point: _Point, last_seq: int) -> Version:
        """A file in a snapshot that follows the changes in a point's ancestry up to `last_seq`."""
        version = Version(None, point.branch, last_seq)
        for branch, seq in (self._lineage(point) | {point.branch: last_seq}).items():
            versions = self._versions.get((branch, path), [])
            if count := bisect_right(versions, seq, key=lambda each: each.seq):
                version = versions[count - 1]
                break
        blob, earlier = blob_at(self._store, snapshot, path), point._replace(seq=last_seq)
        return self.change(version, blob, earlier, _Credit(Origin.BEFORE), Reach.WHOLE_FILE)

    def change(
        self, old: Version, blob: str | None, point: _Point, credit: _Credit, reach: Reach
    ) -> Version:
        """The version that follows `old`, with `credit` for the lines that are new."""

        def allowed(source: Version) -> bool:
            last = point.seq if source.branch == point.branch else ancestry.get(source.branch, -1)
            return reach in (Reach.ANY_BRANCH, Reach.SURE) or source.seq <= last

        if blob == old.blob:
            return Version(blob, point.branch, point.seq, old.packed)
        ancestry, data = self._lineage(point), self._read(blob)
        edits = quick_edits(self._read(old.blob), data)
        hunks = [now for _, now in edits if now]
        same = None if reach is Reach.NONE else self._earlier.identical(blob, allowed)
        if same and (reach is Reach.SURE or not _only_common(data, hunks)):
            packed = same.packed
        else:
            numbers = _carried_over(old.credits(), edits, self._number(credit))
            if hunks and reach not in (Reach.NONE, Reach.WHOLE_FILE):
                returned = self._earlier.reclaim(data, hunks, allowed, reach is Reach.SURE)
                for line, number in (self._from_git(data, hunks, credit) | returned).items():
                    numbers[line] = number
            packed = pack(numbers)
        version = Version(blob, point.branch, point.seq, packed)
        self._earlier.add(version)
        self._earlier.add_lines(old, [was for was, _ in edits])
        self._earlier.add_lines(version, hunks)
        return version

    def _from_git(self, data: bytes, hunks: list[range], credit: _Credit) -> dict[int, int]:
        """Credit git with the lines that it brought into a file that someone else changed too."""
        revision = credit.revision
        if revision is None or not (brought := self._git_lines.load(revision.checkpoint)):
            return {}
        number = self._number(_Credit(Origin.GIT, revision, credit.by_step))
        lines, found, path = split_lines(data), dict[int, int](), revision.path
        for hunk in hunks:
            own = with_common([lines[n] for n in hunk], lambda x: digest(path, x) in brought)
            found |= dict.fromkeys(compress(hunk, own), number)
        return found

    def _number(self, credit: _Credit) -> int:
        self.credits.append(credit)
        return len(self.credits) - 1

    def _lineage(self, point: _Point) -> dict[str, int]:
        if point.branch not in self._lineages:
            checkpoint = self._reader.get(Checkpoint, point.checkpoint)
            self._lineages[point.branch] = lineage(self._reader, checkpoint)
        return self._lineages[point.branch]

    def _read_blob(self, blob: str | None) -> bytes:
        data = self._store.read_blob(blob) if blob else b""
        if self._ignore_whitespace and data:
            return (data.removesuffix(b"\n") + b"\n").translate(None, _WHITESPACE)
        return data


def _carried_over(old: "array[int]", edits: list[tuple[range, range]], new: int) -> "array[int]":
    numbers, start = array("I"), 0
    for was, now in edits:
        numbers += old[start : was.start] + array("I", [new]) * len(now)
        start = was.stop
    return numbers + old[start:]


def _only_common(data: bytes, hunks: list[range]) -> bool:
    lines = split_lines(data)
    return bool(hunks) and all(is_common(lines[number]) for hunk in hunks for number in hunk)
