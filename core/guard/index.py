"""The guard's in-memory index of folders, and comparing it with the disk where nothing watches."""

import os
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..objects.snapshots import join
from ..workspace import access
from ..workspace.stat_helper import Job, compare
from ..workspace.stat_pool import StatPool
from .files import status_at
from .kinds import Member


@dataclass(slots=True, eq=False)
class IndexedFolder:
    path: str
    stamps: dict[str, int] = field(default_factory=dict)
    """Each guarded name that is not a folder. A stamp of 0 matches nothing."""
    children: dict[str, "IndexedFolder"] = field(default_factory=dict)
    mode: int | None = None
    """Set if the folder itself is guarded."""
    members: dict[str, Member] | None = None
    """Set if the recorded side lists the folder."""
    rebuildable: set[str] = field(default_factory=set)
    only_rebuildable: bool = False
    seen: bool = False
    listed: int | None = None
    """Its stamp when it was last listed, if a new name would change that."""
    job: Job | None = None

    def descend(self) -> Iterator["IndexedFolder"]:
        """This folder and all below it. Another thread may be changing them meanwhile."""
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += list(folder.children.values())

    def child(self, name: str) -> "IndexedFolder":
        if name not in self.children:
            self.children[name] = IndexedFolder(join(self.path, name))
        return self.children[name]

    def make(self, path: str) -> "IndexedFolder":
        folder = self
        for name in filter(None, path.split("/")):
            folder = folder.child(name)
        return folder

    def find(self, path: str) -> "IndexedFolder | None":
        folder: IndexedFolder | None = self
        for name in filter(None, path.split("/")):
            folder = folder and folder.children.get(name)
        return folder

    def set_stamp(self, name: str, stamp: int) -> None:
        self.stamps[name], self.job = stamp, None

    def rebuildable_paths(self) -> list[str]:
        own = [self.path] * self.only_rebuildable
        return own + [join(self.path, name) for name in self.rebuildable]

    def stale_paths(self, root: str) -> Iterator[str]:
        for name, known in self.stamps.copy().items():
            status = status_at(f"{root}/{(path := join(self.path, name))}")
            if status is None or access.stamp(status) != known:
                yield path


def sweep(root: str, top: IndexedFolder, pool: StatPool, files: int) -> tuple[list[str], list[str]]:
    """The files whose stat has changed, and the folders that have to be listed again."""
    folders = [each for each in top.descend() if each.stamps or each.members is None]
    for folder in folders:
        if folder.job is None:
            names, stamps = "\0".join(folder.stamps), array("q", folder.stamps.values())
            folder.job = os.fsencode(folder.path), os.fsencode(names), stamps.tobytes()
    answers = pool.run(compare, os.fsencode(root), [f.job for f in folders if f.job], files)
    changed: list[str] = []
    relist: list[str] = []
    for folder, (own, stale) in zip(folders, answers, strict=True):
        if own is None:  # a name has gone, and the answer does not say which
            changed += folder.stale_paths(root)
        else:
            changed += (join(folder.path, os.fsdecode(name)) for name in stale)
        if own is None or (folder.members is None and own != folder.listed):
            relist.append(folder.path)
    return changed, relist
