"""Replacing one path, with all that is below it, by two renames within its folder."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..model.errors import StoreError
from ..model.files import Entry, EntryKind
from ..objects.snapshots import Difference, join
from ..objects.store import ObjectStore, object_id
from ..stages import reach
from ..text import legible_name
from .access import UnreadableError, entered, read_entry, remove, status_of
from .coverage import OTHER_VERSION_CONTROL, ancestors

CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW


@dataclass
class Swap:
    """Replaces one path. `parent` is `folder`'s descriptor. Progress is read from names there."""

    path: str
    tag: str
    old: dict[str, Entry] = field(default_factory=dict)
    new: dict[str, Entry] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder, _, self.name = self.path.rpartition("/")
        self.staged = f".turntree-{self.tag}.new"
        self.displaced = f".turntree-{self.tag}.old"

    def stage(self, parent: int, store: ObjectStore, durable: bool) -> None:
        """Build the new contents beside the path, and check them."""
        remove(self.staged, parent)
        if not self.new:
            return
        inside: dict[str, list[str]] = {}
        for path in self.new:
            inside.setdefault(path.rpartition("/")[0], []).append(path)
        owner = owner_to_keep(parent, self.name)

        def build(folder: int, name: str, path: str) -> None:
            entry = self.new[path]
            if entry.blob is None:
                os.mkdir(name, 0o700, dir_fd=folder)
                with entered(folder, name) as inner:
                    for child in inside.get(path, ()):
                        build(inner, child.rpartition("/")[2], child)
                    set_owner_and_mode(inner, owner, entry.mode, durable)
            elif entry.kind is EntryKind.SYMLINK:
                os.symlink(store.read_blob(entry.blob), name, dir_fd=folder)
            else:
                with open(os.open(name, CREATE, 0o600, dir_fd=folder), "wb") as file:
                    file.write(store.read_blob(entry.blob))
                    file.flush()
                    set_owner_and_mode(file.fileno(), owner, entry.mode, durable)

        build(parent, self.staged, self.path)
        if not self._is_new(parent, self.staged):
            raise StoreError(f"'{legible_name(self.path)}' did not read back as it was written.")

    def is_placed(self, parent: int) -> bool:
        displaced = status_of(parent, self.displaced) is not None
        if not self.new:
            return displaced
        if status_of(parent, self.staged) or not status_of(parent, self.name):
            return False
        return displaced or not self.old

    def displace(self, parent: int) -> None:
        with suppress(FileNotFoundError):
            _rename(parent, self.name, self.displaced)

    def place(self, parent: int) -> None:
        if not self.new:
            return
        if status_of(parent, self.name):
            raise UnreadableError("another program is writing to it")
        _rename(parent, self.staged, self.name)

    def take_back(self, parent: int) -> None:
        """Roll back the swap. A file written there meanwhile is kept under another name."""
        displaced = status_of(parent, self.displaced)
        # Where only a mode differs, the old file would pass for the new one.
        distinct = displaced or _contents(self.new) != _contents(self.old)
        unstaged = self.new and not status_of(parent, self.staged)
        if unstaged and distinct and self._is_new(parent, self.name):
            _rename(parent, self.name, self.staged)
        if displaced:
            if status_of(parent, self.name):
                _rename(parent, self.name, f"{self.name[:40]}.written-during-restore-{self.tag}")
            _rename(parent, self.displaced, self.name)

    def survey(
        self, parent: int, name: str, limit: int, save: Callable[[bytes], str]
    ) -> Iterator[tuple[str, Entry]]:
        """Read `name` recursively, and yield each entry under the path that it has in place."""

        def visit(folder: int, name: str, path: str) -> Iterator[tuple[str, Entry]]:
            if name.lower() == ".git" or name in OTHER_VERSION_CONTROL:
                raise UnreadableError("a repository has appeared in it")
            if entry := read_entry(folder, name, limit, save):
                yield path, entry
                if entry.kind is EntryKind.FOLDER:
                    with entered(folder, name) as inner:
                        for child in os.listdir(inner):
                            yield from visit(inner, child, join(path, child))

        return visit(parent, name, self.path)

    def _is_new(self, parent: int, name: str) -> bool:
        """Whether a name holds the new contents, and nothing else."""
        try:
            found = dict(self.survey(parent, name, sys.maxsize, partial(object_id, "blob")))
        except UnreadableError:
            return False
        return _contents(found) == _contents(self.new)


class Rename(Swap):
    """A rename that changes only case or Unicode form. It uses a temporary name, since some
    disks treat the direct rename as a no-op."""

    def __init__(self, path: str, tag: str, spelling: str) -> None:
        super().__init__(path, tag)
        self._respelled = Swap(join(self.folder, spelling), tag)

    def forward(self, parent: int) -> None:
        self.displace(parent)
        reach("restore.renaming")
        self._respelled.take_back(parent)

    def back(self, parent: int) -> None:
        self.take_back(parent)
        self.displace(parent)
        self.take_back(parent)


def owner_to_keep(parent: int, name: str) -> os.stat_result | None:
    """Under sudo or in a container, root must not take the user's files over."""
    return (status_of(parent, name) or os.fstat(parent)) if os.geteuid() == 0 else None


def set_owner_and_mode(
    descriptor: int, owner: os.stat_result | None, mode: int, durable: bool
) -> None:
    if owner:
        with suppress(OSError):  # Not every file system supports owners.
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
    os.fchmod(descriptor, mode)
    if durable:  # The restore then flushes the drive, once for all its files.
        os.fsync(descriptor)


def _contents(entries: dict[str, Entry]) -> dict[str, tuple[EntryKind, str | None]]:
    """Each entry's kind and blob. Modes are omitted, as not every file system keeps them."""
    return {path: (entry.kind, entry.blob) for path, entry in entries.items()}


def plan_swaps(differences: list[Difference], tag: str) -> list[Swap]:
    """Group differences, sorted by path, under the outermost paths that are replaced."""
    swaps: dict[str, Swap] = {}
    for difference in differences:
        path, old, new = difference.path, difference.old, difference.new
        if old and new and old.kind is new.kind is EntryKind.FOLDER:
            continue
        swap = next((swaps[folder] for folder in ancestors(path) if folder in swaps), None)
        swap = swap or swaps.setdefault(path, Swap(path, f"{tag}-{len(swaps)}"))
        if old:
            swap.old[path] = old
        if new:
            swap.new[path] = new
    return list(swaps.values())


def _rename(parent: int, old: str, new: str) -> None:
    os.rename(old, new, src_dir_fd=parent, dst_dir_fd=parent)
