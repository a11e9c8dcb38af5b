"""Where a comment's file and lines are in a snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from ...db.changes import changes_to
from ...db.comments import paths_added_since
from ...db.reader import Reader
from ...model.comments import StoredComment
from ...model.files import Entry
from ...model.records import Checkpoint, Status
from ...objects.diff import edits, file_changes, split_lines, texts
from ...objects.renames import SIMILAR
from ...objects.snapshots import blob_at, entry_at
from ...objects.store import ObjectStore
from . import lines as line_places

LATEST = 2**62
MOST_CANDIDATES = 200


class Place(NamedTuple):
    path: str
    entry: Entry | None
    """None if the file is gone."""
    lines: list[bytes]
    """The whole file's. It has none if it is binary or huge."""
    at: range | None
    """From 0, and empty if the lines are gone. None for a comment on the whole file."""

    @property
    def gone(self) -> bool:
        return self.entry is None or (self.at is not None and not self.at)

    @property
    def numbers(self) -> tuple[int | None, int | None]:
        """The first and last lines, from 1. Lines that are gone have the nearest that is left."""
        if self.at is None:
            return None, None
        if self.at:
            return self.at.start + 1, self.at.stop
        nearest = max(1, min(self.at.start + 1, len(self.lines)))
        return nearest, nearest


def lines_of(store: ObjectStore, entry: Entry | None) -> list[bytes]:
    return split_lines((texts(store, None, entry) or (b"", b""))[1])


@dataclass
class Placer:
    """Places comments in one folder's snapshots. Make a new one when the folder changes."""

    reader: Reader
    store: ObjectStore
    head: Checkpoint | None
    snapshot: str
    """The files as they are now."""
    _names: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._read = lru_cache(line_places.VERSIONS_KEPT)(self._read_file)
        self.edits = cache(self._find_edits)
        self._renames = cache(self._find_renames)

    def place(self, comment: StoredComment, snapshot: str | None = None) -> Place:
        snapshot = snapshot or self.snapshot
        path = self._find_file(comment, snapshot)
        entry, lines, digests = self._read(snapshot, path) if path else (None, [], "")
        at = None
        if comment.line and comment.last_line:
            at = range(comment.line - 1, comment.last_line)
            quoted = [] if comment.on_removed or comment.private else comment.quote.split("\n")
            at = line_places.follow(comment.digests, at, quoted, lines, digests) if entry else at
        return Place(path or comment.path, entry, lines, at)

    def names_of(self, path: str) -> list[str]:
        """The path, and those that renames on any branch lead to or from."""
        if path not in self._names:
            names = self._names[path] = [path]
            for name in names:  # it grows as this goes
                for pair in self._renames_around(name):
                    names += [each for each in pair if name in pair and each not in names]
        return self._names[path]

    def _read_file(self, snapshot: str, path: str) -> tuple[Entry | None, list[bytes], str]:
        lines = lines_of(self.store, entry := entry_at(self.store, snapshot, path))
        return entry, lines, line_places.digests_of(lines)

    def _find_edits(self, old: Entry | None, new: Entry | None) -> list[tuple[range, range]]:
        return edits(*texts(self.store, old, new) or (b"", b""))

    def _find_file(self, comment: StoredComment, snapshot: str) -> str | None:
        def exists(path: str) -> bool:
            return blob_at(self.store, snapshot, path) is not None

        def likeness(path: str) -> float:
            return line_places.shared(comment.digests, self._read(snapshot, path)[2])

        own = comment.path if exists(comment.path) else None
        if own and likeness(own) >= SIMILAR:
            return own
        named = max(filter(exists, self.names_of(comment.path)), key=likeness, default=None)
        if named and (not own or likeness(named) >= SIMILAR):
            return named
        # No rename is seen if it took two steps, or if another file has taken the old name.
        added = paths_added_since(self.reader, comment.folder, comment.created_at, MOST_CANDIDATES)
        copy = max(filter(exists, added), key=likeness, default=None)
        return copy if copy and likeness(copy) >= SIMILAR else own

    def _renames_around(self, path: str) -> Iterator[tuple[str, str]]:
        yield from self._unsaved_renames
        for each in changes_to(self.reader, self.head.project, path, LATEST) if self.head else ():
            if each.status is not Status.MODIFIED and each.previous and each.snapshot:
                yield from self._renames(each.previous, each.snapshot)

    @cached_property
    def _unsaved_renames(self) -> list[tuple[str, str]]:
        saved = self.head.snapshot if self.head else None
        return self._renames(saved, self.snapshot) if saved else []

    def _find_renames(self, before: str, after: str) -> list[tuple[str, str]]:
        changes = file_changes(self.store, before, after)
        return [(each.old_path, each.path) for each in changes if each.old_path]
