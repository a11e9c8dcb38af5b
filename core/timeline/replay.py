"""Making changes from another time to the files as they are now. Only the store is written."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..errors import RefusedError
from ..reports import Resolution
from ..storage.objects import ObjectStore
from ..storage.snapshots import Entry, EntryKind, edit, same, walk
from ..text import legible_name, plural
from ..workspace.coverage import PastCoverage, ancestors
from .diff import CONTEXT, apply_hunks, edits, file_changes, texts
from .merge import merge_entry
from .steps import Piece, Side


class Replay:
    def __init__(
        self, store: ObjectStore, root: Path, now: str, resolution: Resolution, label: str
    ) -> None:
        self.conflicts: dict[str, str] = {}
        """The cause for each path."""
        self._store, self._root, self._now = store, root, now
        self._resolution, self._label = resolution, label
        self._entries: dict[str, Entry | None] = {}
        self._sources: dict[str, str] = {}
        self._stay: dict[str, Entry | None] = {}
        self._views: dict[str, PastCoverage] = {}
        self._moves: dict[str, dict[str, str]] = {}

    def only(self, pieces: Sequence[Piece], paths: Collection[str]) -> list[Piece]:
        """The pieces at or under these paths, by any name that they have had."""
        chosen = set(paths)
        names = [piece.paths | {self._whereabouts(piece.before)} for piece in pieces]
        while True:
            hits = [any(_within(name, chosen) for name in each) for each in names]
            more = {name for each, hit in zip(names, hits, strict=True) if hit for name in each}
            if more <= chosen:
                break
            chosen |= more
        touched = {above for name in more for above in (name, *ancestors(name))}
        if missed := sorted(set(paths) - touched):
            raise RefusedError(f"That did not change '{legible_name(missed[0])}'.")
        return [piece for piece, hit in zip(pieces, hits, strict=True) if hit]

    def apply(self, piece: Piece) -> None:
        before, after = piece.before, piece.after
        path = self._whereabouts(before)
        if len(piece.paths) > 1 and self._entry(path) is None and self._entry(after.path):
            path = after.path
        mine = self._entry(path)
        is_folder = mine is not None and mine.kind is EntryKind.FOLDER
        if is_folder and not any(s.entry and not s.entry.blob for s in (before, after)):
            mine = None  # whether what is in it stands in the way is seen at the end
        if is_folder and after.entry is None and self._leftovers(path):
            return
        merged, conflict = merge_entry(
            self._store, before.entry, mine, after.entry, self._resolution, self._label
        )
        # A name given since then stays.
        destination = after.path if path == before.path and merged else path
        if destination != path and (there := self._entry(destination)) and there.blob:
            conflict = f"it would move to {legible_name(destination)}, which is taken"
            if self._resolution is not Resolution.THEIRS:
                destination = path
        if destination != path:
            self._set(path, None, after.snapshot)
            self._sources[destination] = self._sources.pop(path, path)
        if destination != path or not same(merged, mine):
            self._set(destination, merged, after.snapshot)
        if conflict:
            self.conflicts[destination] = conflict

    def finish(self) -> tuple[str, tuple[str, ...]]:
        """The snapshot with all the pieces made, and the paths that they changed."""
        for path, entry in list(self._entries.items()):
            if entry and (obstacle := self._obstacle(path, entry)):
                self.conflicts[path] = obstacle
                if self._resolution is not Resolution.THEIRS:
                    self._entries.pop(path, None)
                    self._entries.pop(self._sources.get(path, path), None)
        now = self._view(self._now)
        changed = {p: entry for p, entry in self._entries.items() if not same(entry, now.entry(p))}
        stay = {
            folder: entry
            for folder, entry in self._stay.items()
            if not any(above in changed for above in ancestors(folder))
        }
        return edit(self._store, self._now, stay | changed), tuple(changed)

    def _view(self, snapshot: str) -> PastCoverage:
        if snapshot not in self._views:
            self._views[snapshot] = PastCoverage(self._store, snapshot)
        return self._views[snapshot]

    def _entry(self, path: str) -> Entry | None:
        return self._entries[path] if path in self._entries else self._view(self._now).entry(path)

    def _set(self, path: str, entry: Entry | None, snapshot: str) -> None:
        self._entries[path] = entry
        # A folder that this empties goes too, unless it stood in the snapshot being made good.
        for folder in ancestors(path) if entry is None else ():
            then, now = self._view(snapshot).entry(folder), self._view(self._now).entry(folder)
            if then and now and then.kind is now.kind is EntryKind.FOLDER:
                self._stay[folder] = now
                break

    def _whereabouts(self, side: Side) -> str:
        """Where a file is now, if it has been renamed."""
        if side.entry is None or self._entry(side.path):
            return side.path
        if side.snapshot not in self._moves:
            changes = file_changes(self._store, side.snapshot, self._now)
            self._moves[side.snapshot] = {c.old_path: c.path for c in changes if c.old_path}
        return self._moves[side.snapshot].get(side.path, side.path)

    def _leftovers(self, folder: str) -> bool:
        below = walk(self._store, self._now, folder)
        return any(entry.blob and self._entry(path) for path, entry in below)

    def _obstacle(self, path: str, entry: Entry) -> str | None:
        for folder in ancestors(path):
            if (above := self._entry(folder)) and above.blob:
                return f"{legible_name(folder)} is not a folder here"
        if not entry.blob:
            return None
        if self._leftovers(path):
            return "a folder with files in it is there"
        known = [self._view(self._now).entry(each) for each in (path, *ancestors(path))]
        if not (known[0] or any(e and e.blob for e in known)) and os.path.lexists(
            self._root / path
        ):
            return "something that is not recorded is there"
        return None


def with_hunks(
    store: ObjectStore, pieces: Sequence[Piece], numbers: Collection[int], backwards: bool
) -> Piece:
    """Some hunks of a change to one file, numbered from 1 as its diff shows them."""
    piece, *others = pieces
    if others:
        raise RefusedError(
            "Hunks can be chosen only from one change to one file.", "Name the file."
        )
    forward = piece.reversed() if backwards else piece
    old, new = forward.before.entry, forward.after.entry
    sides = (
        texts(store, old, new) if old and new and old.kind is new.kind is EntryKind.FILE else None
    )
    if sides is None or piece.before.entry is None:
        raise RefusedError(f"{legible_name(forward.after.path)} has no hunks to choose from.")
    every, chosen = set(range(len(edits(*sides, CONTEXT)))), {number - 1 for number in numbers}
    if beyond := chosen - every:
        raise RefusedError(
            f"There is no hunk {min(beyond) + 1}: it has {plural(len(every), 'hunk')}."
        )
    data = apply_hunks(*sides, every - chosen if backwards else chosen)
    entry = replace(piece.before.entry, blob=store.write_blob(data))
    return Piece(piece.before, replace(piece.before, entry=entry))


def _within(path: str, chosen: Collection[str]) -> bool:
    return any(each in chosen for each in (path, *ancestors(path)))
