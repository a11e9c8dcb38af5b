"""Three-way merge of one file.

libgit2 finds each side's edits. pygit2 can merge them only through a repository's index, and
returns the result as UTF-8 text, so they are combined here, byte for byte.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..model.files import Entry, EntryKind
from ..model.reports import Resolution
from .diff import content, edits, is_binary, split_lines
from .snapshots import same
from .store import ObjectStore

OVERLAP = "the same lines have changed here"
TOUCH = "lines right beside it have changed here"


class Edit(NamedTuple):
    start: int
    stop: int
    """The edit replaces the base's lines `start:stop`."""
    lines: tuple[bytes, ...]
    mine: bool


def merge_entry(
    store: ObjectStore,
    base: Entry | None,
    mine: Entry | None,
    theirs: Entry | None,
    resolution: Resolution,
    label: str,
) -> tuple[Entry | None, str | None]:
    """Bring the change from `base` to `theirs` into `mine`. Also gives any conflict's cause."""
    if same(mine, theirs) or same(base, theirs):
        return mine, None
    if same(mine, base):
        return replace(theirs, private=mine.private) if theirs and mine else theirs, None
    winner = theirs if resolution is Resolution.THEIRS else mine
    if mine is None:
        return winner, "it is not here"
    if theirs is None:
        return winner, "it would be deleted, but it has changed here"
    if any(entry.kind is not EntryKind.FILE for entry in (base, mine, theirs) if entry):
        return winner, "a symlink is involved, and it has changed here"

    blob, conflict = mine.blob, None
    if base and mine.blob == base.blob:
        blob = theirs.blob
    elif theirs.blob not in (mine.blob, base and base.blob):
        sides = content(store, base), content(store, mine), content(store, theirs)
        if any(map(is_binary, sides)):
            return winner, "it is binary, and has changed here"
        data, conflict = merge_text(*sides, resolution, label)
        blob = store.write_blob(data)
    flipped = base.mode ^ theirs.mode if base else 0
    return replace(mine, blob=blob, mode=mine.mode & ~flipped | theirs.mode & flipped), conflict


def merge_text(
    base: bytes, mine: bytes, theirs: bytes, resolution: Resolution, label: str
) -> tuple[bytes, str | None]:
    """As in git, edits conflict if they overlap or touch. Choosing a side decides only those that
    overlap: both of two edits that merely touch are then made."""
    lines = split_lines(base)
    ending = b"\r\n" if mine.partition(b"\n")[0].endswith(b"\r") else b"\n"
    chosen: list[Edit] = []
    causes = set()
    for cluster in _clusters([*_edits(base, mine, True), *_edits(base, theirs, False)]):
        start, stop = cluster[0].start, max(edit.stop for edit in cluster)
        ours, others = ([edit for edit in cluster if edit.mine is side] for side in (True, False))
        versions = [_apply(lines, side, start, stop) for side in (ours, others)]
        if not (ours and others) or versions[0] == versions[1]:
            chosen += ours or others
            continue
        winners, losers = (others, ours) if resolution is Resolution.THEIRS else (ours, others)
        spared = [edit for edit in losers if not any(_overlap(edit, won) for won in winners)]
        causes.add(TOUCH if spared == losers else OVERLAP)
        if resolution is Resolution.MARKERS:
            marks = b"<<<<<<< mine", b"||||||| base", b"=======", b">>>>>>> " + label.encode()
            parts = versions[0], lines[start:stop], versions[1], ()
            marked = [x for m, part in zip(marks, parts, strict=True) for x in (m + ending, *part)]
            chosen.append(Edit(start, stop, tuple(marked), True))
        else:
            chosen += sorted(winners + spared)
    merged = _apply(lines, chosen, 0, len(lines))
    # A last line without an ending may no longer be the last.
    ended = [line if line.endswith(b"\n") else line + ending for line in merged[:-1]]
    cause = OVERLAP if OVERLAP in causes else max(causes, default=None)
    return b"".join(ended + merged[-1:]), cause


def _edits(base: bytes, changed: bytes, mine: bool) -> Iterator[Edit]:
    lines = split_lines(changed)
    for was, now in edits(base, changed):
        yield Edit(was.start, was.stop, tuple(lines[now.start : now.stop]), mine)


def _clusters(both: list[Edit]) -> Iterator[list[Edit]]:
    cluster: list[Edit] = []
    reach = 0
    for edit in sorted(both):
        if cluster and edit.start > reach:
            yield cluster
            cluster = []
        cluster.append(edit)
        reach = max(reach, edit.stop)
    if cluster:
        yield cluster


def _overlap(one: Edit, other: Edit) -> bool:
    return one[:2] == other[:2] or (one.start < other.stop and other.start < one.stop)


def _apply(lines: list[bytes], ordered: list[Edit], start: int, stop: int) -> list[bytes]:
    result: list[bytes] = []
    for edit in ordered:
        result += [*lines[start : edit.start], *edit.lines]
        start = edit.stop
    return result + lines[start:stop]
