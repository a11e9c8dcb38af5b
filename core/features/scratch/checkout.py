"""Writing snapshots into a folder of our own. Unlike a restore, this saves nothing first."""

import glob
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...model.errors import RefusedError
from ...model.files import Entry, EntryKind
from ...model.reports import Progress
from ...model.scratch import Monitor
from ...objects.diff import content
from ...objects.listings import PLAIN_FOLDER
from ...objects.snapshots import check_path, join, walk
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.access import remove
from ...workspace.coverage import PastCoverage, ancestors, is_under
from ...workspace.names import LOOSEST, difference, tested_folding
from .relocation import Relocation


class Checkout:
    def __init__(self, store: ObjectStore, relocation: Relocation, monitor: Monitor) -> None:
        self.root = relocation.copy
        self.dependencies: set[str] = set()
        """Folders copied from the original. A snapshot only adds to them."""
        self.fixed: set[str] = {".git"}
        """Paths that stay as they are, whatever a snapshot says."""
        self.pointing_back: set[str] = set()
        """The files that still hold the original folder's full path."""
        self.redirected: set[str] = set()
        """The files in which the original folder's path was replaced."""
        self._store, self.relocation, self.monitor = store, relocation, monitor
        self._written: dict[str, tuple[Entry, tuple[int, ...]]] = {}

    def move_to(self, snapshot: str, overrides: Mapping[str, Entry | None]) -> list[str]:
        """Write what differs, undo what a command did, and return the files written.

        Ignored files that a command made stay, so that builds are incremental.
        """
        wanted = dict(walk(self._store, snapshot))
        for path, entry in overrides.items():
            if entry:
                wanted = dict.fromkeys(reversed(list(ancestors(path))), PLAIN_FOLDER) | wanted
                wanted[path] = entry
        self._check_names(wanted)
        self._remove_unwanted(wanted, PastCoverage(self._store, snapshot), overrides)
        missing = [
            path
            for path in sorted(wanted)
            if not os.path.lexists(self.root / path) and not is_under(path, self.fixed)
        ]
        for done, path in enumerate(missing):
            self.monitor.report(Progress("Writing files", done, len(missing)))
            self._write(path, wanted[path])
        for path in reversed(missing):
            if wanted[path].kind is EntryKind.FOLDER:
                os.chmod(self.root / path, wanted[path].mode)
        return [path for path in missing if wanted[path].blob]

    def _check_names(self, paths: Iterable[str]) -> None:
        alike = defaultdict(list)
        for path in paths:
            alike[LOOSEST.key(path)].append(path)
        for one, other, *_ in (each for each in alike.values() if len(each) > 1):
            if tested_folding(self.root).match(one, [other]):
                raise RefusedError(
                    f"The checkpoint has both '{legible_name(one)}' and '{legible_name(other)}', "
                    f"but the disk of {self.root} ignores {difference(one, other)} in names.",
                    "Use a folder on a disk that tells them apart.",
                )

    def _remove_unwanted(
        self, wanted: dict[str, Entry], then: PastCoverage, overrides: Mapping[str, Entry | None]
    ) -> None:
        """Remove everything that differs from `wanted`. Symlinks are not followed."""
        special = *self.dependencies, *self.fixed, *overrides
        leading = {folder for path in special for folder in ancestors(path)}

        def is_unrecorded(path: str, is_folder: bool) -> bool:
            return is_under(path, self.dependencies) or bool(then.blind_spot(path, is_folder))

        def visit(folder: str) -> None:
            os.chmod(self.root / folder, os.stat(self.root / folder).st_mode | 0o700)
            for item in list(os.scandir(self.root / folder)):
                path, is_folder = join(folder, item.name), item.is_dir(follow_symlinks=False)
                entry, ours = wanted.get(path), self._written.get(path)
                if path in self.fixed:
                    continue
                if is_folder and (entry.blob is None if entry else path in leading):
                    visit(path)
                elif entry:
                    if ours != (entry, _stamp(item.path)):
                        remove(item.path)
                elif is_folder and is_under(path, self.dependencies):
                    if ours:
                        visit(path)
                elif ours or path in overrides or not is_unrecorded(path, is_folder):
                    remove(item.path)

        visit("")

    def _write(self, path: str, entry: Entry) -> None:
        check_path(path)
        place = self.root / path
        data = stored = content(self._store, entry)
        if entry.blob is None:
            place.mkdir(mode=0o700)
        elif entry.kind is EntryKind.SYMLINK:
            data = os.fsencode(self.relocation.link(path, os.fsdecode(stored)))
            os.symlink(data, place)
        else:
            data = self.relocation.file(path, stored)
            if self.relocation.mentioned_in(data):
                self.pointing_back.add(path)
            with place.open("xb") as file:
                file.write(data)
            place.chmod(entry.mode)
            # Set a finer mtime than the kernel's, so a write in the same tick changes the stamp.
            os.utime(place, ns=(time.time_ns(),) * 2)
            if path in self._written:
                forget_bytecode(place)
        if data != stored:
            self.redirected.add(path)
        self._written[path] = entry, _stamp(str(place))


def forget_bytecode(source: Path) -> None:
    """Delete a source's `.pyc` files. Python checks only its size and whole-second mtime."""
    cache = source.with_name("__pycache__")
    if source.suffix == ".py" and not cache.is_symlink():
        for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
            compiled.unlink()


def _stamp(path: str) -> tuple[int, ...]:
    status = os.lstat(path)
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_mode, status.st_ino
