"""Working out what in a folder is not protected, and why."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from ..model.config import MEGABYTE, Config
from ..model.files import EntryKind
from ..model.guarded import Protection, Unprotected
from ..objects.snapshots import LINKED_WORKTREE, SELF_IGNORED, join
from ..objects.store import ObjectStore
from ..workspace import access
from ..workspace.coverage import DATA_FOLDER, HELD_OUT, PURGED, Coverage
from ..workspace.index import KnownFolder, SnapshotWriter
from ..workspace.rebuildable import BESIDE_SOURCE, MARKERS, USUAL
from ..workspace.scanner import Scanner
from ..workspace.watcher import Watcher
from . import files
from .copier import CURRENT_SHARE, LARGEST_DATABASE, OVER_BUDGET, room_for_copies
from .databases import is_sqlite
from .losses import MOST_LINES, by_folder
from .store import GuardStore
from .tree import Tree

LINKS_OUTSIDE = "it links to a folder outside the project"
_MOST_LINKS = 500
_REBUILDABLE = frozenset(f"{USUAL} {BESIDE_SOURCE}".split())
_REPORTED_ELSEWHERE = (access.TOO_LARGE, HELD_OUT, PURGED)
_NO_WORK = (DATA_FOLDER, LINKED_WORKTREE, SELF_IGNORED)


def left_out(root: Path, top: KnownFolder, tree: Tree) -> list[Unprotected]:
    """What is neither recorded nor guarded, going by the latest scan.

    Each recorded symlink has a line too. `protection_of` follows them, as that can be slow.
    """
    lines = [
        Unprotected(path=f"{path}/", reason=why, files=0) for path, why in tree.skipped.items()
    ]
    for folder in top.descend():
        for name, reason in folder.listing.uncovered.items():
            path = join(folder.path, name)
            if not (reason.startswith(_REPORTED_ELSEWHERE + _NO_WORK) or path in tree.skipped):
                lines += on_disk(root, path, reason)
        lines += (
            _link(join(folder.path, name))
            for name, entry in folder.listing.entries.items()
            if entry.kind is EntryKind.SYMLINK
        )
    return lines + _rebuildable(tree.rebuildable())


def on_disk(root: Path, path: str, reason: str) -> list[Unprotected]:
    """The line for a path, unless it is gone or holds no data, as a socket does."""
    try:
        status = os.lstat(root / path)
    except OSError as error:
        return [] if error.errno in access.GONE else [Unprotected(path=path, reason=reason)]
    if stat.S_ISDIR(status.st_mode):
        return [Unprotected(path=f"{path}/", reason=reason, files=0)]
    is_file = stat.S_ISREG(status.st_mode)
    return [Unprotected(path=path, reason=reason, size=status.st_size)] * is_file


def protection_of(
    store: GuardStore, root: Path, config: Config, others: Iterable[Unprotected]
) -> Protection:
    """A file that is still waiting counts as unprotected if it is bound to be."""
    database, budget = store.database, _budget(config)
    lines = [
        Unprotected(
            path=file.path,
            reason=file.problem or "",
            size=file.version.size,
            safe_from_deletion=file.version.content is not None,
        )
        for file in database.files_with_problems()
    ]
    others = _follow_links(root, [*others, *map(_link, database.symlinks(_MOST_LINKS))])
    count, size, waiting = database.totals()
    if waiting:
        room = room_for_copies(store, budget)
        expected = list(_bound_to_fail(root, database.waiting_files(), config, room, store.path))
        lines, waiting = lines + expected, max(waiting - len(expected), 0)
    return Protection(
        files=count,
        size=size,
        waiting=waiting,
        unprotected=_in_order([*lines, *others]),
        stored_bytes=database.stored_bytes(),
        budget_bytes=budget,
    )


def survey(root: Path, config: Config, excluded: Sequence[Path], data_folder: Path) -> Protection:
    """What recording a folder would protect. It copies nothing, and leaves nothing behind."""
    settings, budget = replace(config.recording, watcher="scan"), _budget(config)
    with tempfile.TemporaryDirectory(dir=data_folder) as name:
        scratch = Path(name)
        coverage = Coverage(root, settings, scratch, [data_folder, *excluded])
        writer = SnapshotWriter(ObjectStore.create(scratch / "git"), scratch / "cache", coverage)
        scanner = Scanner(coverage, Watcher(False), writer)
        scanner.mark_git_changes()
        scanner.scan(deep=True)
        links = []
        for folder in scanner.top.descend():
            for file, unread in list(folder.unread.items()):
                if os.path.islink(root / folder.path / file):
                    links.append(join(folder.path, file))
                elif unread.size > coverage.size_limit:
                    folder.drop(file, access.TOO_LARGE)
                elif not os.access(root / folder.path / file, os.R_OK, follow_symlinks=False):
                    folder.drop(file, "cannot be read")
        with closing(Tree(coverage, ())) as tree:
            found = tree.scan(scanner.top, scanner.visited, True, None)
            lines = left_out(root, scanner.top, tree)
        links += (
            p for p, each in found.items() if each.status and stat.S_ISLNK(each.status.st_mode)
        )
        lines = _follow_links(root, [*lines, *map(_link, links)])
        sizes = {
            path: each.status.st_size
            for path, each in found.items()
            if each.status and not stat.S_ISDIR(each.status.st_mode)
        }
        failing = [
            Unprotected(path=path, reason="cannot be read", size=sizes.pop(path))
            for path in list(sizes)
            if not os.access(root / path, os.R_OK, follow_symlinks=False)
        ]
        room = int(budget * CURRENT_SHARE)
        failing += _bound_to_fail(root, sizes.items(), config, room, scratch)
    for each in failing:
        sizes.pop(each.path, None)
    return Protection(
        files=len(sizes),
        size=sum(sizes.values()),
        unprotected=_in_order(lines + failing),
        budget_bytes=budget,
    )


def _link(path: str) -> Unprotected:
    return Unprotected(path=f"{path}/", reason=LINKS_OUTSIDE, files=0)


def _follow_links(root: Path, lines: list[Unprotected]) -> list[Unprotected]:
    """Keep a symlink's line only if a script could destroy outside work through it."""
    links = {each for each in lines if each.reason == LINKS_OUTSIDE}
    nearest = sorted(links, key=lambda each: (len(each.path), each.path))[:_MOST_LINKS]
    outside = [each for each in nearest if _leads_to_work_outside(root, root / each.path)]
    return [each for each in lines if each not in links] + outside[:MOST_LINES]


def _leads_to_work_outside(root: Path, link: Path) -> bool:
    if link.name in _REBUILDABLE or link.name.startswith("bazel-") or not os.path.isdir(link):
        return False
    return (
        not Path(os.path.realpath(link)).is_relative_to(root)
        and os.access(link, os.W_OK)
        and not any(os.path.lexists(link / each) for each in MARKERS)
    )


def _bound_to_fail(
    root: Path, sizes: Iterable[tuple[str, int]], config: Config, room: int, scratch: Path
) -> Iterator[Unprotected]:
    """The files that will only be linked, given that small ones are copied first."""
    limit, clones = config.recording.max_file_mb, None
    for path, size in sorted(sizes, key=lambda each: each[1]):
        too_large = size > limit * MEGABYTE
        if too_large and size <= LARGEST_DATABASE:
            with suppress(OSError), files.opened_if_local(root / path) as descriptor:
                too_large = not is_sqlite(descriptor)
        if not too_large and size <= room:
            room -= size
            continue
        clones = _can_clone(root / path, scratch) if clones is None else clones
        if not clones:
            reason = f"{access.TOO_LARGE} {limit:.3g} MB" if too_large else OVER_BUDGET
            yield Unprotected(path=path, reason=reason, size=size, safe_from_deletion=True)


def _can_clone(file: Path, scratch: Path) -> bool:
    with (
        suppress(OSError),
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        files.opened_if_local(file) as descriptor,
    ):
        return files.reflink(descriptor, Path(folder, "clone"))
    return False


def _rebuildable(paths: Iterable[str]) -> list[Unprotected]:
    """A name that is in several places, as `__pycache__` is, gets one line."""
    places: dict[str, list[str]] = {}
    for path in paths:
        places.setdefault(path.rpartition("/")[2], []).append(path)
    named = (f"**/{name}" if len(found) > 1 else found[0] for name, found in places.items())
    return [
        Unprotected(path=f"{path}/", reason="can be rebuilt", files=0, rebuildable=True)
        for path in named
    ]


def _in_order(lines: list[Unprotected]) -> tuple[Unprotected, ...]:
    """The least protected first. Only files are merged, as a folder's line stands for all of it."""
    merged = by_folder([each for each in lines if each.files])
    merged += [each for each in lines if not each.files]
    return tuple(sorted(merged, key=lambda u: (u.rebuildable, u.safe_from_deletion, u.path)))


def _budget(config: Config) -> int:
    return int(config.storage.guarded_mb * MEGABYTE)
