"""What differs between two snapshots: which files, and which lines of each."""

import io
from bisect import bisect
from collections.abc import Iterable, Sequence

from ..model.errors import RefusedError
from ..model.files import Entry, FileChange, Hunk, Line
from ..model.records import Status
from ..model.reports import Diff, Rename, Skipped
from . import line_diff
from .line_diff import Spans
from .renames import find_renames
from .snapshots import Difference, compare
from .store import ObjectStore

CONTEXT = 3

HUGE = 4 << 20
"""The size in bytes above which a file's lines are neither counted nor shown."""

_MARGIN = 1024
"""The bytes around a change that libgit2 needs to see, to place it well."""

_QUICK_FILES = 200
_QUICK_BYTES = 16 << 20
_QUICK_EFFORT = 40_000
"""The lines, of both sides, that libgit2 compares in about 25 ms however they are ordered."""
_IN_ORDER_SPEEDUP = 5
_SAMPLES = 64


def file_changes(store: ObjectStore, old: str | None, new: str | None) -> list[FileChange]:
    """The changed files, sorted by path. A snapshot of None means an empty folder."""
    return as_file_changes(store, compare(store, old, new))


def as_file_changes(store: ObjectStore, differences: Sequence[Difference]) -> list[FileChange]:
    removed = {d.path: d.old for d in differences if d.old and status_of(d) is Status.REMOVED}
    added = {d.path: d.new for d in differences if d.new and status_of(d) is Status.ADDED}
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
        return Status.MODIFIED if difference.old or difference.existed else Status.ADDED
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
    return _count(*_changed_text(store, change))


def quick_line_counts(
    store: ObjectStore, changes: Sequence[Difference]
) -> list[tuple[int, int]] | None:
    """Each change's `line_counts`, or None if that could take more than a few milliseconds."""
    if len(changes) > _QUICK_FILES:
        return None
    sizes = (max(size(store, each.old), size(store, each.new)) for each in changes)
    if sum(2 * each for each in sizes if each <= HUGE) > _QUICK_BYTES:
        return None
    sides = [_changed_text(store, each) for each in changes]
    if sum(_effort(*each) for each in sides) > _QUICK_EFFORT:
        return None
    return [_count(*each) for each in sides]


def _changed_text(store: ObjectStore, change: Difference | FileChange) -> tuple[bytes, bytes]:
    old, new = change.old, change.new
    is_unknown = change.skipped or (isinstance(change, Difference) and change.existed)
    if is_unknown or (old and old.blob) == (new and new.blob):
        return b"", b""
    return _middle(*texts(store, old, new) or (b"", b""))[:2]


def _count(old: bytes, new: bytes) -> tuple[int, int]:
    if not (old and new):
        return _line_count(new), _line_count(old)
    found = edits(old, new)
    return sum(len(now) for _, now in found), sum(len(was) for was, _ in found)


def _line_count(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in b"\n")


def _effort(old: bytes, new: bytes) -> int:
    """About how slow a diff is, in lines. Lines that have kept their order cost far less."""
    lines = _line_count(old) + _line_count(new) if old and new else 0
    if not _QUICK_EFFORT // 20 < lines <= _QUICK_EFFORT * _IN_ORDER_SPEEDUP:
        return lines
    at = missing = 0
    for start in range(0, len(old), len(old) // _SAMPLES + 1):
        found = new.find(old[start : start + 256], at)
        at, missing = max(at, found), missing + (found < 0)
        if missing > _SAMPLES // 8:
            return lines
    return lines // _IN_ORDER_SPEEDUP


def hunks_between(
    old: bytes, new: bytes, context: int = CONTEXT, ignore_whitespace: bool = False
) -> list[Hunk]:
    patch = line_diff.compare(old, new, context, ignore_whitespace)
    before = split_lines(old)
    found = []
    heading, searched = b"", 0
    for hunk in patch.hunks:
        was, now = line_diff.span_of(hunk)
        lines = tuple(
            Line(line.origin, line.raw_content, _number(line.old_lineno), _number(line.new_lineno))
            for line in hunk.lines
            if line.origin in " +-"
        )
        first_change = was.start + next(n for n, line in enumerate(lines) if line.sign != " ")
        above = reversed(before[searched:first_change])
        heading = nearest_heading(above) or heading
        searched = first_change
        found.append(Hunk(was, now, heading.rstrip(), lines))
    return found


def nearest_heading(above: Iterable[bytes]) -> bytes:
    """The first of these lines that looks like the start of a function, if any does."""
    return next((line for line in above if line[:1].isalpha() or line[0] in b"_$"), b"")


def edits(old: bytes, new: bytes, context: int = 0) -> Spans:
    """The hunks of a diff. A slow one is made in another process, so that other threads run."""
    is_slow = _effort(old, new) > _QUICK_EFFORT
    return (line_diff.spans_from_process if is_slow else line_diff.spans)(old, new, context)


def quick_edits(old: bytes, new: bytes) -> Spans:
    """Like `edits`, but faster: it skips most of the common prefix and suffix.

    Among repeated lines it may place an edit elsewhere than `edits` does.
    """
    old, new, skipped = _middle(old, new)
    return [
        (range(a.start + skipped, a.stop + skipped), range(b.start + skipped, b.stop + skipped))
        for a, b in line_diff.spans(old, new, 0)
    ]


def _middle(old: bytes, new: bytes) -> tuple[bytes, bytes, int]:
    """Both sides without most of their common prefix and suffix, and the lines cut before."""
    lengths = range(1, min(len(old), len(new)) + 1)
    head = bisect(lengths, False, key=lambda length: old[:length] != new[:length])
    rest = lengths[: len(lengths) - head]
    tail = bisect(rest, False, key=lambda length: old[-length:] != new[-length:])
    start = old.rfind(b"\n", 0, max(head - _MARGIN, 0)) + 1
    end = old.find(b"\n", len(old) - tail + _MARGIN) + 1 or len(old)
    return old[start:end], new[start : end + len(new) - len(old)], old.count(b"\n", 0, start)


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


def _number(line: int) -> int | None:
    return line if line > 0 else None


def summarise(changes: Iterable[FileChange]) -> Diff:
    paths: dict[Status, list[str]] = {status: [] for status in Status}
    renamed, skipped = [], []
    for change in changes:
        was, now = (bool(entry and entry.blob) for entry in (change.old, change.new))
        was = was or (now and change.old is None and change.status is Status.MODIFIED)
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
