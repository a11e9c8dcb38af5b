"""Putting files, less their rejected lines, into a snapshot. Only the store is written."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...db.changes import changes_under
from ...db.checkpoints import head_of, lineage
from ...db.reader import Reader
from ...model.authors import NOT_SESSIONS, TURNTREE
from ...model.files import Entry
from ...model.reports import Resolution
from ...objects.diff import content, is_binary
from ...objects.snapshots import entry_at
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.coverage import PastCoverage, ancestors
from ...workspace.databases import database_files, holds_data, main_file
from ..revert.replay import Replay
from ..revert.steps import PathChange, PathVersion, as_file, as_folder

WITH_A_LOG = "it is part of a database with a log, which `turntree revert` takes back whole"


def taken_name(path: str) -> str:
    return f"another file has taken the name {legible_name(path)}"


class NewVersion(NamedTuple):
    path: str
    to_path: str
    old: Entry | None
    new: Entry | None


class Placement:
    def __init__(self, reader: Reader, store: ObjectStore, folder: str, root: Path, now: str):
        self._reader, self._store, self._folder, self._root = reader, store, folder, root
        self._now, self._view = now, PastCoverage(store, now)
        self.kept: dict[str, str] = {}
        """Why a file is left as it is, by path."""
        self.placed: list[NewVersion] = []

    def place(self, versions: Sequence[NewVersion], bases: set[str]) -> tuple[str, tuple[str, ...]]:
        """The new snapshot and its changed paths. `bases` are where the rejected steps began."""
        self.placed = list(versions)
        self._keep(dict(self._partial_databases(bases)))
        while True:  # a file that is kept may be in another's way
            if self._keep(dict(self._taken_names())):
                continue
            replay = Replay(self._store, self._root, self._now, Resolution.MINE, "reject")
            for piece in self._pieces():
                replay.apply(piece)
            result = replay.finish()
            causes = replay.conflicts
            in_the_way = {e: causes[e.to_path] for e in self.placed if e.to_path in causes}
            if not self._keep(in_the_way):
                return result

    def _keep(self, causes: dict[NewVersion, str]) -> bool:
        self.kept |= {each.path: cause for each, cause in causes.items()}
        self.placed = [each for each in self.placed if each not in causes]
        return bool(causes)

    def _taken_names(self) -> Iterator[tuple[NewVersion, str]]:
        freed, filled = {each.path for each in self.placed if each.old}, set()
        # A file that stays where it is has the first claim to its name.
        for each in sorted(self.placed, key=lambda e: not (e.old and e.path == e.to_path)):
            name = each.to_path
            if not each.new:
                continue
            if name in filled or (name not in freed and as_file(self._view.entry(name))):
                yield each, taken_name(name)
            filled.add(name)

    def _partial_databases(self, bases: set[str]) -> Iterator[tuple[NewVersion, str]]:
        """A database and a log from different moments destroy rows, so all go or none."""
        views = [self._view, *(PastCoverage(self._store, each) for each in bases)]
        deleted = {each.path for each in self.placed if not each.new}
        for each in self.placed:
            main = main_file(each.path)
            _, *logs = files = list(filter(holds_data, database_files(main)))
            binary = any(e and self._is_binary(e) for e in (each.old, each.new))
            if not (binary or main != each.path):
                continue
            has_log = any(view.entry(log) for view in views for log in logs)
            if has_log and any(view.has_database(main) for view in views):
                present = {path for path in files if self._view.entry(path)}
                if each.new or not present <= deleted:
                    yield each, WITH_A_LOG

    def _is_binary(self, entry: Entry) -> bool:
        return is_binary(content(self._store, entry))

    def _pieces(self) -> Iterator[PathChange]:
        files: dict[str, Entry | None] = {each.path: None for each in self.placed if each.old}
        left = set(files)
        files |= {each.to_path: each.new for each in self.placed if each.new}
        for path, entry in files.items():
            yield self._piece(path, as_file(self._view.entry(path)), entry)
        around = {folder for path in left if not files[path] for folder in ancestors(path)}
        for folder in filter(self._made_by_an_agent, around):  # it goes only if left empty
            yield self._piece(folder, as_folder(self._view.entry(folder)), None)

    def _piece(self, path: str, old: Entry | None, new: Entry | None) -> PathChange:
        return PathChange(PathVersion(self._now, path, old), PathVersion(self._now, path, new))

    def _made_by_an_agent(self, folder: str) -> bool:
        head = head_of(self._reader, self._folder)
        ancestry = lineage(self._reader, head) if head else {}
        for change in changes_under(self._reader, self._folder, folder):
            if change.author == TURNTREE or change.seq > ancestry.get(change.branch, -1):
                continue
            if change.previous and not as_folder(entry_at(self._store, change.previous, folder)):
                # The user may have made it after the previous checkpoint, and before the step.
                was_there = change.base and as_folder(entry_at(self._store, change.base, folder))
                return not was_there and change.author not in NOT_SESSIONS
        return False
