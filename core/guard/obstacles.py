"""What stands in the way of changing guarded files: other programs, permissions and databases."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..model.files import Entry, EntryKind
from ..model.guard_log import Happened, Version
from ..model.guarded import GuardedChange
from ..model.guarded_groups import MADE_LATER
from ..workspace import obstacles
from ..workspace.contents import Contents
from ..workspace.coverage import ancestors
from ..workspace.databases import database_files, is_database, main_file
from ..workspace.whole_databases import folders_in_use, is_data_folder
from .databases import is_sqlite
from .files import opened
from .folder_view import FolderView, parent_of, rooted
from .repositories import repository_of
from .store import GuardStore
from .wanted import Wanted

NOT_WHOLE = "part of a database or repository whose other files would not match"
HAS_NEWER_FILES = "part of a database or repository with newer files; move it away, and name it"


class Obstacle(NamedTuple):
    path: str
    """The file, or the folder with all in it, that has to stay as it is."""
    reason: str
    is_open_database: bool = False


def find(
    store: GuardStore,
    view: FolderView,
    steps: Mapping[str, Version | None],
    changes: Mapping[str, GuardedChange],
    wanted: Wanted,
) -> list[Obstacle]:
    """The first kind of obstacle that there is. Ask again without the steps that they stop."""
    if running := _for_each_root(view.root, steps, _folders_in_use):
        return [Obstacle(path, reason, True) for path, reason in running.items()]
    if in_use := list(_files_in_use(view, steps)):
        return in_use
    if mixed := list(_mixed_folders(store, view, steps, changes, wanted)):
        return mixed

    def forbidden(root: Path, paths: dict[str, str]) -> dict[str, str]:
        return obstacles.forbidden(root, {each: _entry(steps[paths[each]]) for each in paths})

    found = _for_each_root(view.root, steps, forbidden)
    return [Obstacle(path, obstacles.NOT_YOURS) for path in found]


def open_for_writing(root: Path, paths: Iterable[str]) -> dict[str, str]:
    return _for_each_root(root, paths, obstacles.in_use)


def has_sqlite_header(view: FolderView, path: str) -> bool:
    if (there := view.now(path)) and there.kind is EntryKind.FILE:
        with suppress(OSError), opened(view.place(path)) as descriptor:
            return is_sqlite(descriptor)
    return False


def is_database_at(view: FolderView, main: str) -> bool:
    """Whether files such as `main-wal` belong to this path."""
    return is_database(main, b"") or obstacles.has_database_header(*rooted(view.root, main))


def _files_in_use(view: FolderView, steps: Collection[str]) -> Iterator[Obstacle]:
    in_folders = (path for path in steps if view.now(parent_of(path)))
    related = {each for path in in_folders for each in (path, *database_files(main_file(path)))}
    for path, reason in sorted(open_for_writing(view.root, filter(view.now, related)).items()):
        main = main_file(path)
        has_sides = any(map(view.now, database_files(main)[1:])) and is_database_at(view, main)
        if has_sides or obstacles.has_database_header(*rooted(view.root, path)):
            yield from (Obstacle(each, reason, each == main) for each in database_files(main))
        elif path in steps:
            yield Obstacle(path, reason)


def _mixed_folders(
    store: GuardStore,
    view: FolderView,
    steps: Mapping[str, Version | None],
    changes: Mapping[str, GuardedChange],
    wanted: Wanted,
) -> Iterator[Obstacle]:
    """Old files among new ones would damage a data folder, or move a repository's branches."""
    disks = {root: Contents(root) for root in (view.root, Path("/"))}
    for folder in {above for path in steps for above in ancestors(path)}:
        root, inner = rooted(view.root, folder)
        if not view.now(folder) or steps.get(folder, True) is None:
            continue
        if not (disks[root].is_bare_repository(inner) or is_data_folder(disks[root], inner)):
            continue
        inside = f"{folder}/"
        newer = (
            entry.path
            for entry in store.entries(wanted.since)
            if entry.happened is Happened.CREATED and entry.path.startswith(inside)
            if entry.path not in wanted.wishes or wanted.wishes[entry.path].is_made_later
        )
        # In a `.git`, newer objects and branches do no harm beside the ones that come back.
        may_mix = repository_of(folder) is not None and not wanted.is_exact
        if not may_mix and any((there := view.now(path)) and not there.is_folder for path in newer):
            yield Obstacle(folder, HAS_NEWER_FILES)
        elif any(
            p.startswith(inside) and changes[p].reason != MADE_LATER for p in changes.keys() - steps
        ):
            yield Obstacle(folder, NOT_WHOLE)


def _folders_in_use(root: Path, paths: Iterable[str]) -> dict[str, str]:
    # Outside the project, a folder as wide as /tmp is no database for having a lock file in it.
    return folders_in_use(Contents(root), paths, by_lock_files=root != Path("/"))


def _entry(version: Version | None) -> Entry | None:
    return Entry(version.kind, None, version.mode, True) if version else None


def _for_each_root(
    root: Path, paths: Iterable[str], ask: Callable[[Path, dict[str, str]], dict[str, str]]
) -> dict[str, str]:
    """Ask about the paths in the project, and about those outside it, each from its own root."""
    groups: dict[Path, dict[str, str]] = {}
    for path in paths:
        start, inner = rooted(root, path)
        groups.setdefault(start, {})[inner] = path
    return {
        inner if start == root else f"/{inner}": answer
        for start, group in groups.items()
        for inner, answer in ask(start, group).items()
    }
