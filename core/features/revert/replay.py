"""Merging reverted or picked changes into a snapshot of the current files.

Only the store is written.
"""

import os
from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ...model.errors import PATHS_HINT, RefusedError
from ...model.files import Entry, EntryKind
from ...model.reports import Resolution
from ...objects.diff import CONTEXT, apply_hunks, edits, file_changes, texts
from ...objects.merge import merge_entry
from ...objects.snapshots import edit, join, same, walk
from ...objects.store import ObjectStore
from ...text import legible_name, plural
from ...workspace.coverage import PastCoverage, ancestors, is_under
from ...workspace.databases import SIDE_SUFFIXES
from ...workspace.names import folding_of
from ...workspace.spelling import in_snapshot
from .steps import PathChange, PathVersion, as_file, as_folder


class Replay:
    def __init__(
        self, store: ObjectStore, root: Path, now: str, resolution: Resolution, label: str
    ) -> None:
        self.conflicts: dict[str, str] = {}
        """The cause of each conflict, by path."""
        self._store, self._root, self._now = store, root, now
        self._resolution, self._label = resolution, label
        self._files: dict[str, Entry | None] = {}
        self._sources: dict[str, str] = {}
        self._folders: dict[str, Entry | None] = {}
        self._view = cache(partial(PastCoverage, store))
        self._moves: dict[str, dict[str, str]] = {}
        self._databases: dict[str, str] = {}
        """Maps each file of a changing database to the database's main file."""
        self._folding = folding_of(root)

    def only(
        self, pieces: Sequence[PathChange], paths: Collection[str], held_back: set[str]
    ) -> list[PathChange]:
        """The changes at or under these paths, following renames, plus their parent folders.

        The work changed the paths in `held_back` too, so naming them is no mistake.
        """
        key = self._folding.key
        chosen = set(map(key, paths))
        names = [set(map(key, (*p.files, self._current_path(p.before)))) for p in pieces]
        while True:
            hits = [any(is_under(name, chosen) for name in each) for each in names]
            more = {name for each, hit in zip(names, hits, strict=True) if hit for name in each}
            if more <= chosen:
                break
            chosen |= more
        touched = {above for name in more for above in (name, *ancestors(name))}
        known = touched.union(held_back, *map(ancestors, held_back))
        if missed := sorted(path for path in paths if key(path) not in known):
            raise RefusedError(f"That did not change '{legible_name(missed[0])}'.", PATHS_HINT)
        return [
            piece
            for piece, hit in zip(pieces, hits, strict=True)
            if hit or (piece.is_folder and key(piece.after.path) in touched)
        ]

    def apply(self, piece: PathChange) -> None:
        before, after = piece.before, piece.after
        if piece.is_folder:
            current = self._folders.get(after.path, self._view(self._now).entry(after.path))
            if before.entry is None or as_folder(current):
                self._folders[after.path] = after.entry
            return
        path = self._current_path(before)
        if len(piece.paths) > 1 and self._file(path) is None and self._file(after.path):
            path = after.path
        mine = self._here(path, piece)
        result, conflict = self._merge(before, mine, after)
        merged = result.entry
        # If the file has since been renamed, keep its new name.
        destination = after.path if path == before.path and merged else path
        if destination != path and self._file(destination):
            conflict = f"it would move to {legible_name(destination)}, which is taken"
            if self._resolution is not Resolution.THEIRS:
                destination = path
        if destination != path:
            self._put(mine, replace(mine, entry=None, side_files={}))
            self._sources[destination] = self._sources.pop(path, path)
        self._put(self._here(destination, piece), result)
        if conflict:
            self.conflicts[destination] = conflict

    def finish(self) -> tuple[str, tuple[str, ...]]:
        """The snapshot with all changes applied, and the paths that changed."""
        for path, entry in list(self._files.items()):
            if entry and (obstacle := self._obstacle(path)):
                self.conflicts[path] = obstacle
                if self._resolution is not Resolution.THEIRS:
                    self._drop(path)
                    self._drop(self._sources.get(path, path))
        now = self._view(self._now)
        files = {
            p: entry for p, entry in self._files.items() if not same(entry, as_file(now.entry(p)))
        }
        snapshot = edit(self._store, self._now, files, prune=False)
        folders = self._folder_changes(self._view(snapshot))
        return edit(self._store, snapshot, folders, prune=False), tuple(files | folders)

    def _merge(
        self, base: PathVersion, mine: PathVersion, theirs: PathVersion
    ) -> tuple[PathVersion, str | None]:
        if not (base.side_files or mine.side_files or theirs.side_files):
            entries = base.entry, mine.entry, theirs.entry
            entry, conflict = merge_entry(self._store, *entries, self._resolution, self._label)
            return replace(mine, entry=entry), conflict
        if mine.is_same(theirs) or base.is_same(theirs):
            return mine, None
        if mine.is_same(base):
            return theirs, None
        winner = theirs if self._resolution is Resolution.THEIRS else mine
        return winner, "it is a database, and has changed here"

    def _here(self, path: str, piece: PathChange) -> PathVersion:
        """The path's current version. Includes orphaned side files, which SQLite would replay."""
        found = {each: entry for each in self._side_paths(path) if (entry := self._file(each))}
        sides = PathVersion(self._now, path, None), piece.before, piece.after
        is_database = found and any(self._view(s.snapshot).has_database(s.path) for s in sides)
        return PathVersion(self._now, path, self._file(path), found if is_database else {})

    def _put(self, old: PathVersion, new: PathVersion) -> None:
        self._files[old.path] = new.entry
        for suffix, path in zip(SIDE_SUFFIXES, self._side_paths(old.path), strict=True):
            if path in old.side_files or suffix in new.by_suffix:
                self._files[path] = new.by_suffix.get(suffix)
                self._databases |= {old.path: old.path, path: old.path}

    def _side_paths(self, main: str) -> list[str]:
        return [self._view(self._now).spelling(main + end, self._folding) for end in SIDE_SUFFIXES]

    def _drop(self, path: str) -> None:
        main = self._databases.get(path)
        for each in [main, *self._side_paths(main)] if main else [path]:
            self._files.pop(each, None)

    def _folder_changes(self, view: PastCoverage) -> dict[str, Entry | None]:
        """Remove a folder only if it is left empty, and add one only if no file is in the way."""
        changes: dict[str, Entry | None] = {}
        for path, entry in sorted(self._folders.items(), reverse=True):
            blocked = any(as_file(view.entry(each)) for each in (path, *ancestors(path)))
            inside = (join(path, name) for name in view.listing(path).entries)
            empty = all(each in changes and not changes[each] for each in inside)
            if not (blocked or same(entry, view.entry(path))) and (entry or empty):
                changes[path] = entry
        return changes

    def _file(self, path: str) -> Entry | None:
        return self._files.get(path, as_file(self._view(self._now).entry(path)))

    def _current_path(self, side: PathVersion) -> str:
        """A file's current path, following any rename."""
        if not as_file(side.entry) or self._file(side.path):
            return side.path
        if side.snapshot not in self._moves:
            changes = file_changes(self._store, side.snapshot, self._now)
            self._moves[side.snapshot] = {c.old_path: c.path for c in changes if c.old_path}
        return self._moves[side.snapshot].get(side.path, side.path)

    def _obstacle(self, path: str) -> str | None:
        spelling = in_snapshot(self._store, self._now, path, self._folding)
        for folder in (*ancestors(path), *ancestors(spelling)):
            if self._file(folder):
                return f"{legible_name(folder)} is not a folder here"
        now = self._view(self._now)
        below = walk(self._store, self._now, spelling) if as_folder(now.entry(spelling)) else ()
        if any(self._file(each) for each, _ in below):
            return "a folder with files in it is there"
        if spelling != path and self._file(spelling):
            if self._resolution is Resolution.THEIRS:
                self._files[spelling] = None
            return f"this disk ignores case, and {legible_name(spelling)} is there"
        known = now.entry(spelling) or any(as_file(now.entry(each)) for each in ancestors(spelling))
        if not known and os.path.lexists(self._root / path):
            return "something that is not recorded is there"
        return None


def with_hunks(
    store: ObjectStore, pieces: Sequence[PathChange], numbers: Collection[int], backwards: bool
) -> PathChange:
    """Some hunks of a change to one file, numbered from 1 as its diff shows them."""
    files = [piece for piece in pieces if not piece.is_folder]
    if len(files) != 1:
        raise RefusedError(
            "Hunks can be chosen only from one change to one file.", "Name the file."
        )
    piece = files[0]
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
    return PathChange(piece.before, replace(piece.before, entry=entry))
