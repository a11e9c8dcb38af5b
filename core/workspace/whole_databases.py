"""Finding the databases that a restore must leave, since it cannot change them as a whole."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..objects.snapshots import Entry, entry_at, same
from ..objects.store import ObjectStore
from .contents import Contents
from .coverage import ancestors
from .data_folders import is_data_folder, users_of
from .databases import PARTIAL_DATABASE, holds_data
from .obstacles import in_use
from .scanner import Scanner
from .target import ResolvedTarget

PARTIAL_FOLDER = (
    "a database with files that are ignored or too large, so it cannot be restored whole"
)


class LeftDatabase(NamedTuple):
    path: str
    parts: list[str]
    reason: str | None
    """None if there is nothing to tell, because no data would have changed."""
    is_open: bool = False


class DatabaseCheck:
    def __init__(
        self,
        root: Path,
        store: ObjectStore,
        contents: Contents,
        scanner: Scanner,
        target: ResolvedTarget,
    ) -> None:
        self._root, self._store, self._contents = root, store, contents
        self._scanner, self._target = scanner, target

    def left(self, steps: Mapping[str, Entry | None], safety: str) -> Iterator[LeftDatabase]:
        """Folders first. The planner asks again without their steps, and then files are judged."""
        folders = list(self._left_folders(steps))
        yield from folders
        if not folders:
            yield from self._left_files(steps, safety)

    def _left_folders(self, steps: Mapping[str, Entry | None]) -> Iterator[LeftDatabase]:
        folders = sorted({above for path in steps for above in ancestors(path)})
        users = users_of(self._root, self._contents, folders)
        for folder in folders:
            if user := users.get(folder):
                yield LeftDatabase(folder, [folder], user, is_open=True)
            elif is_data_folder(self._contents, folder) and self._is_partly_covered(folder):
                yield LeftDatabase(folder, [folder], PARTIAL_FOLDER)

    def _is_partly_covered(self, folder: str) -> bool:
        known = self._scanner.find(folder)
        return known.path == folder and any(
            {*each.ignored, *each.listing.uncovered} - {".DS_Store"} for each in known.descend()
        )

    def _left_files(self, steps: Mapping[str, Entry | None], safety: str) -> Iterator[LeftDatabase]:
        changing = [files for files in self._target.databases if not steps.keys().isdisjoint(files)]
        busy = in_use(self._root, (path for files in changing for path in files))
        for files in changing:
            if user := next(filter(None, map(busy.get, files)), None):
                matters = any(map(holds_data, steps.keys() & files))
                yield LeftDatabase(files[0], files, user if matters else None, is_open=matters)
            elif not self._is_restored_whole(files, steps, safety):
                yield LeftDatabase(files[0], files, PARTIAL_DATABASE)

    def _is_restored_whole(
        self, files: list[str], steps: Mapping[str, Entry | None], safety: str
    ) -> bool:
        """Whether the steps leave a database just as the target knew it."""
        main, past = files[0], self._target.past
        for path in files:
            had = entry_at(self._store, safety, path)
            wanted = entry_at(self._store, self._target.wanted, path)
            if (self._contents.has(path) and not had) or not same(steps.get(path, had), wanted):
                return False
        if past.lacks_side_file(main):
            return False
        unknown = past.entry(main) is None and past.blind_spot(main, is_folder=False)
        return main in self._target.overrides or not unknown
