"""What on the disk stands in the way of a restore's steps: permissions, and other programs."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..model.files import Entry, EntryKind
from ..objects.snapshots import join
from ..text import legible_name, some
from .access import opened, status_of, unless_gone
from .databases import first_bytes, has_header
from .open_files import writers

NOT_YOURS = "belongs to another user, and you may not change it"


def forbidden(root: Path, steps: Mapping[str, Entry | None]) -> dict[str, str]:
    """The steps that permissions would stop, each with the file or folder to blame."""
    found = {}
    for folder, descriptor, names in _by_folder(root, steps):
        own = _may_chmod(descriptor, ".")
        # An unwritable root is not listed: that must fail the whole restore.
        writable = own or not folder or os.access(".", os.W_OK | os.X_OK, dir_fd=descriptor)
        above = os.fstat(descriptor)
        sticky = above.st_mode & stat.S_ISVTX and above.st_uid != os.geteuid()
        for name in names:
            path, status = join(folder, name), status_of(descriptor, name)
            entry = steps[path]
            if status and stat.S_ISDIR(status.st_mode) and entry and entry.kind is EntryKind.FOLDER:
                if stat.S_IMODE(status.st_mode) != entry.mode and not _may_chmod(descriptor, name):
                    found[path] = path
            elif not writable:
                found[path] = folder
            elif status and sticky and not _may_chmod(descriptor, name):
                found[path] = path
    return found


def regular_files(root: Path, paths: Iterable[str]) -> dict[str, os.stat_result]:
    return {
        join(folder, name): status
        for folder, descriptor, names in _by_folder(root, paths)
        for name in names
        if (status := status_of(descriptor, name)) and stat.S_ISREG(status.st_mode)
    }


def in_use(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Map each path that a program has open for writing to a reason that names the program."""
    found = writers(root, regular_files(root, paths))
    return {path: f"open for writing in {program}" for path, program in found.items()}


def has_database_header(root: Path, path: str) -> bool:
    return any(
        has_header(first_bytes(descriptor, name) or b"")
        for _, descriptor, (name,) in _by_folder(root, [path])
    )


def hard_link_warnings(root: Path, steps: Mapping[str, Entry | None]) -> Iterator[str]:
    """Warn that restoring breaks hard links. Writing in place would change unrecorded files."""
    files = regular_files(root, (path for path, entry in steps.items() if entry))
    if linked := sorted(path for path, status in files.items() if status.st_nlink > 1):
        yield (
            f"This breaks the hard link of {some(map(legible_name, linked))}: a restored file "
            "is a separate copy, and an undo does not link it again."
        )


def _may_chmod(parent: int, name: str) -> bool:
    user = os.geteuid()
    owned = os.lstat(name, dir_fd=parent).st_uid == user
    return owned or (user == 0 and os.access(name, os.W_OK, dir_fd=parent))


def _by_folder(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Group paths by folder. Yield each existing folder, its descriptor and the paths' names."""
    folders = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders[folder].append(name)
    for folder, names in folders.items():
        with unless_gone(), opened(root, folder) as descriptor:
            yield folder, descriptor, names
