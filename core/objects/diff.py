"""What differs between two snapshots: which files, and which lines of each."""

import io
from bisect import bisect
from collections.abc import Iterable

import pygit2
from pygit2.enums import DiffOption

from ..model.errors import RefusedError
from ..model.files import Entry, FileChange, Hunk, Line
from ..model.records import Status
from ..model.reports import Diff, Rename, Skipped
from .renames import find_renames
from .snapshots import Difference, compare
from .store import ObjectStore

CONTEXT = 3

HUGE = 4 << 20
"""The size in bytes above which a file's lines are neither counted nor shown."""

_MARGIN = 1024
"""The bytes around a change that libgit2 needs to see, to place it well."""


def file_changes(store: ObjectStore, old: str | None, new: str | None) -> list[FileChange]:
    """The changed files, sorted by path. A snapshot of None means an empty folder."""
    differences = compare(store, old, new)
    removed = {d.path: d.old for d in differences if d.old and status_of(d) is Status.REMOVED}
    added = {each.path: each.new for each in differences if each.new and not each.old}
    sources = find_renames(store, removed, added)
    moved = set(sources.values())
    changes = []
    for each in differences:
        if source := sources.get(each.path):
            changes.append(FileChange(each.path, Status.RENAMED, source, removed[source], each.new))
        elif each.path not in moved:
            status = status_of(each)
            changes.append(FileChange(each.path, status, None, each.old, each.new, each.skipped))
    return changes


def status_of(difference: Difference) -> Status:
    if difference.new:
        return Status.MODIFIED if difference.old else Status.ADDED
    return Status.SKIPPED if difference.skipped else Status.REMOVED


def content(store: ObjectStore, entry: Entry | None) -> bytes:
    """A file's bytes or a symlink's target. A folder has none, nor has a missing file."""
    return store.read_blob(entry.blob) if entry and entry.blob else b""


def size(store: ObjectStore, entry: Entry | None) -> int:
    return store.blob_size(entry.blob) if entry and entry.blob else 0


def is_binary(data: bytes) -> bool:
    """Git's test: a NUL in the first 8000 bytes."""
    return b"\0" in data[:8000]


def split_lines(data: bytes) -> list[bytes]:
    """Split into lines, keeping their endings. As in git, only LF ends a line."""
    return io.BytesIO(data).readlines()


def texts(store: ObjectStore, old: Entry | None, new: Entry | None) -> tuple[bytes, bytes] | None:
    """Both sides' bytes, or None if either is binary or huge."""
    if max(size(store, old), size(store, new)) > HUGE:
        return None
    before, after = content(store, old), content(store, new)
    return None if is_binary(before) or is_binary(after) else (before, after)


def line_counts(store: ObjectStore, change: Difference | FileChange) -> tuple[int, int]:
    """Lines added and removed. Binaries, folders, and huge or skipped files have none."""
    old, new = change.old, change.new
    if change.skipped or (old and old.blob) == (new and new.blob):
        return 0, 0
    if not (sides := texts(store, old, new)):
        return 0, 0
    _, added, removed = _compare(*sides, context=0).line_stats
    return added, removed


def hunks_between(
    old: bytes, new: bytes, context: int = CONTEXT, ignore_whitespace: bool = False
) -> list[Hunk]:
    patch = _compare(old, new, context, ignore_whitespace)
    before = split_lines(old)
    found = []
    heading, searched = b"", 0
    for hunk in patch.hunks:
        was, now = _spans(hunk)
        lines = tuple(
            Line(line.origin, line.raw_content, _number(line.old_lineno), _number(line.new_lineno))
            for line in hunk.lines
            if line.origin in " +-"
        )
        first_change = was.start + next(n for n, line in enumerate(lines) if line.sign != " ")
        above = reversed(before[searched:first_change])
        heading = next((line for line in above if line[:1].isalpha() or line[0] in b"_$"), heading)
        searched = first_change
        found.append(Hunk(was, now, heading.rstrip(), lines))
    return found


def edits(old: bytes, new: bytes, context: int = 0) -> list[tuple[range, range]]:
    """The old and new line ranges of each hunk, counted from 0."""
    patch = _compare(old, new, context)
    return [_spans(hunk) for hunk in patch.hunks]


def quick_edits(old: bytes, new: bytes) -> list[tuple[range, range]]:
    """Like `edits`, but faster: it skips most of the common prefix and suffix.

    Among repeated lines it may place an edit elsewhere than `edits` does.
    """
    lengths = range(1, min(len(old), len(new)) + 1)
    head = bisect(lengths, False, key=lambda length: old[:length] != new[:length])
    rest = lengths[: len(lengths) - head]
    tail = bisect(rest, False, key=lambda length: old[-length:] != new[-length:])
    start = old.rfind(b"\n", 0, max(head - _MARGIN, 0)) + 1
    end = old.find(b"\n", len(old) - tail + _MARGIN) + 1 or len(old)
    skipped = old.count(b"\n", 0, start)
    return [
        (range(a.start + skipped, a.stop + skipped), range(b.start + skipped, b.stop + skipped))
        for a, b in edits(old[start:end], new[start : end + len(new) - len(old)])
    ]


def apply_hunks(old: bytes, new: bytes, chosen: Iterable[int]) -> bytes:
    """Apply the chosen hunks of the diff to `old`. Indexes assume the default context."""
    spans = edits(old, new, CONTEXT)
    lines, replacements = split_lines(old), split_lines(new)
    for index in sorted(set(chosen), reverse=True):
        if not 0 <= index < len(spans):
            raise RefusedError(f"There is no hunk {index + 1}: the file has {len(spans)}.")
        was, now = spans[index]
        lines[was.start : was.stop] = replacements[now.start : now.stop]
    return b"".join(lines)


def _compare(old: bytes, new: bytes, context: int, ignore_whitespace: bool = False) -> pygit2.Patch:
    """The patch points into `old` and `new`, so the caller must keep both while it reads it."""
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    if ignore_whitespace:
        flags |= DiffOption.IGNORE_WHITESPACE
    return pygit2.Patch.create_from(old, new, flag=flags, context_lines=context)


def _spans(hunk: pygit2.DiffHunk) -> tuple[range, range]:
    # An empty side is numbered by the line before it.
    old, new = hunk.old_start - bool(hunk.old_lines), hunk.new_start - bool(hunk.new_lines)
    return range(old, old + hunk.old_lines), range(new, new + hunk.new_lines)


def _number(line: int) -> int | None:
    return line if line > 0 else None


def summarise(changes: Iterable[FileChange]) -> Diff:
    paths: dict[Status, list[str]] = {status: [] for status in Status}
    renamed, skipped = [], []
    for change in changes:
        was, now = (bool(entry and entry.blob) for entry in (change.old, change.new))
        if change.old_path:
            renamed.append(Rename(change.old_path, change.path))
        elif change.skipped:
            skipped.append(Skipped(change.path, change.skipped))
        elif was or now:
            status = Status.MODIFIED if was and now else Status.REMOVED if was else Status.ADDED
            paths[status].append(change.path)
    plain = (Status.ADDED, Status.MODIFIED, Status.REMOVED)
    added, modified, removed = (tuple(paths[status]) for status in plain)
    return Diff(added, modified, removed, tuple(renamed), tuple(skipped))
