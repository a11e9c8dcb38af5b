"""Changing guarded files, in step with the restore of the recorded ones and under its journal.

Each outermost path is staged and moved aside in the nearest folder that outlasts the restore. That
is on the path's own disk, and going back takes only renames.
"""

import hashlib
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ..disk import MANY_FILES, replace_file, store_errors, sync_descriptors
from ..model.errors import RefusedError, StoreError
from ..model.files import EntryKind
from ..model.reports import Skipped
from ..stages import reach
from ..text import legible_name
from ..workspace.access import GONE, entered, opened, remove, status_of, unless_gone
from ..workspace.applying import errors_naming
from ..workspace.coverage import ancestors
from ..workspace.swaps import CREATE, owner_to_keep, set_owner_and_mode
from .folder_view import parent_of, rooted
from .obstacles import open_for_writing
from .planning import GuardedPlan, Steps
from .store import DamagedCopyError, WritableStore
from .versions import write_out

_JOURNAL = "guarded-swaps.json"


class _Swap(Struct):
    path: str
    folder: str
    """Where it is staged and moved aside."""
    tag: str
    old: str | None
    new: str | None = None
    """`old` and `new` are the `_signature` of what goes and, once it is staged, of what comes."""

    @property
    def staged(self) -> str:
        return f".turntree-{self.tag}.new"

    @property
    def displaced(self) -> str:
        return f".turntree-{self.tag}.old"


class _Journal(Struct):
    swaps: list[_Swap]
    modes: dict[str, tuple[int | None, int | None]]
    """The old and new mode of each folder whose mode changes, even temporarily."""
    paths: list[str]


class GuardedSwaps:
    """The `Companion` of a restore. One that is read from its journal can only be ended."""

    def __init__(self, root: Path, state: Path, journal: _Journal) -> None:
        self._root, self._file, self._journal = root, state / _JOURNAL, journal
        self._swaps, self.paths = journal.swaps, journal.paths
        self._source: tuple[WritableStore, Steps] | None = None
        self._inside: dict[str, list[str]] = {}
        self._sync_each = len(self.paths) <= MANY_FILES // 10

    @classmethod
    def planned(cls, state: Path, store: WritableStore, plan: GuardedPlan) -> "GuardedSwaps":
        swaps = cls(plan.view.root, state, _journal_of(plan))
        swaps._source = store, plan.steps
        for path, version in plan.steps.items():
            if version:
                swaps._inside.setdefault(parent_of(path), []).append(path)
        return swaps

    @classmethod
    def interrupted(cls, root: Path, state: Path) -> "GuardedSwaps | None":
        try:
            journal = msgspec.convert(json.loads((state / _JOURNAL).read_bytes()), _Journal)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise StoreError(
                f"The journal of an interrupted restore cannot be read: {error}",
                f"Delete {state / _JOURNAL}, then restore again.",
            ) from error
        return cls(root, state, journal)

    @staticmethod
    def forget(state: Path) -> None:
        """Drop a journal that has outlived its restore's, or the next would pass for its owner."""
        with store_errors("begin the restore, so no file was changed"):
            (state / _JOURNAL).unlink(missing_ok=True)

    def stage(self) -> None:
        assert self._source
        self._write_journal()
        arriving = [swap for swap in self._swaps if self._source[1][swap.path]]
        if any(not swap.folder for swap in arriving):
            self._root.mkdir(parents=True, exist_ok=True)
        self._unlock()
        for swap in arriving:
            with errors_naming(swap.path), self._opened(swap.folder) as folder:
                place = os.path.join(self._root, swap.folder, swap.staged)
                self._build(folder, swap.staged, swap.path, place, owner_to_keep(folder, "."))
                swap.new = _signature(_statuses(folder, swap.staged))
                reach("restore.guarded.staging")
        self._sync()
        self._write_journal()
        for path, reason in open_for_writing(self._root, self.paths).items():
            raise RefusedError(f"'{legible_name(path)}' is {reason}.", "Stop it, and try again.")

    def displace(self) -> None:
        for swap in (each for each in self._swaps if each.old):
            with errors_naming(swap.path), self._ends(swap) as (folder, parent, name):
                os.rename(name, swap.displaced, src_dir_fd=parent, dst_dir_fd=folder)
                reach("restore.guarded.displaced")

    def place(self) -> None:
        self._unlock()  # the recorded files may have come with a read-only folder
        for swap in (each for each in self._swaps if each.new):
            with errors_naming(swap.path), self._ends(swap) as (folder, parent, name):
                if status_of(parent, name):
                    raise _changed_meanwhile(swap)
                os.rename(swap.staged, name, src_dir_fd=folder, dst_dir_fd=parent)
                reach("restore.guarded.placed")
        self._sync()
        for swap in (each for each in self._swaps if each.old):
            with errors_naming(swap.path), self._opened(swap.folder) as folder:
                if _signature(_statuses(folder, swap.displaced)) != swap.old:
                    raise _changed_meanwhile(swap)

    def unplace(self) -> None:
        """What has been written to since it was placed stays."""
        self._unlock()
        for swap in (each for each in self._swaps if each.new):
            with unless_gone(), self._ends(swap) as (folder, parent, name):
                was_placed = not status_of(folder, swap.staged)
                if was_placed and _signature(_statuses(parent, name)) == swap.new:
                    os.rename(name, swap.staged, src_dir_fd=parent, dst_dir_fd=folder)
                    reach("restore.guarded.undoing")

    def put_back(self) -> None:
        for swap in (each for each in self._swaps if each.old):
            with unless_gone(), self._ends(swap) as (folder, parent, name):
                if status_of(folder, swap.displaced):
                    if status_of(parent, name):
                        aside = f"{name[:40]}.written-during-restore-{swap.tag}"
                        os.rename(name, aside, src_dir_fd=parent, dst_dir_fd=parent)
                    os.rename(swap.displaced, name, src_dir_fd=folder, dst_dir_fd=parent)
        self._sync()

    def clean_up(self, completed: bool) -> list[Skipped]:
        leftovers: list[Skipped] = []

        @contextmanager
        def listing_failures(path: str) -> Iterator[None]:
            try:
                yield
            except OSError as error:
                if error.errno not in GONE:
                    leftovers.append(Skipped(path, f"could not be tidied: {error.strerror}"))

        with suppress(OSError):  # what that stops is listed below
            self._unlock()
        for swap in self._swaps:
            names = [swap.displaced] if completed else [swap.staged, f"{swap.staged}-wal"]
            for name in names:
                path = os.path.join(swap.folder, name)
                with listing_failures(path), self._opened(swap.folder) as folder:
                    remove(name, folder)
            reach("restore.guarded.cleaning")
        for path, modes in sorted(self._journal.modes.items(), reverse=True):
            if (mode := modes[completed]) is not None:
                with listing_failures(path), self._opened(path) as folder:
                    os.fchmod(folder, mode)
        with listing_failures(str(self._file)):
            self._file.unlink()
        return leftovers

    def _build(
        self, folder: int, name: str, path: str, place: str, owner: os.stat_result | None
    ) -> None:
        assert self._source
        store, version = self._source[0], self._source[1][path]
        assert version
        if version.kind is EntryKind.FOLDER:
            os.mkdir(name, 0o700, dir_fd=folder)
            with entered(folder, name) as inner:
                for child in self._inside.get(path, ()):
                    own = os.path.basename(child)
                    self._build(inner, own, child, f"{place}/{own}", owner)
                set_owner_and_mode(inner, owner, version.mode | stat.S_IRWXU, self._sync_each)
            return
        try:
            if version.kind is EntryKind.SYMLINK:
                os.symlink(b"".join(store.read(version)), name, dir_fd=folder)
                return
            with open(os.open(name, CREATE, 0o600, dir_fd=folder), "wb") as file:
                write_out(store, version, file.fileno(), place)
                set_owner_and_mode(file.fileno(), owner, version.mode, self._sync_each)
        except StoreError as error:
            hint = error.hint
            if isinstance(error, DamagedCopyError) and (content := store.content_of(version)):
                with store.atomic():
                    store.remove(content, "its copy was damaged")
                hint = "Try again, to restore the rest."
            message = f"Cannot restore '{legible_name(path)}'. {error.message}"
            raise StoreError(message, hint) from error

    def _unlock(self) -> None:
        for path in sorted(self._journal.modes):
            with unless_gone(), self._opened(parent_of(path)) as parent:
                mode = os.lstat(name := os.path.basename(path) or ".", dir_fd=parent).st_mode
                if stat.S_ISDIR(mode) and _is_locked(mode):
                    os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=parent)

    def _sync(self) -> None:
        def descriptors() -> Iterator[int]:
            for folder in {f for swap in self._swaps for f in (swap.folder, parent_of(swap.path))}:
                with unless_gone(), self._opened(folder) as descriptor:
                    yield descriptor

        sync_descriptors(descriptors()) if self._sync_each else os.sync()

    def _write_journal(self) -> None:
        text = json.dumps(msgspec.to_builtins(self._journal))
        replace_file(self._file, text.encode(), durable=True)

    @contextmanager
    def _opened(self, folder: str) -> Iterator[int]:
        with opened(*rooted(self._root, folder)) as descriptor:
            yield descriptor

    @contextmanager
    def _ends(self, swap: _Swap) -> Iterator[tuple[int, int, str]]:
        """The folder with the temporary names, the path's own folder, and its name there."""
        with self._opened(swap.folder) as folder, self._opened(parent_of(swap.path)) as parent:
            yield folder, parent, os.path.basename(swap.path)


def _journal_of(plan: GuardedPlan) -> _Journal:
    view, steps, tag = plan.view, plan.steps, os.urandom(4).hex()
    modes: dict[str, tuple[int | None, int | None]] = {}
    leaving: dict[str, list[tuple[str, os.stat_result]]] = {}
    for path, version in sorted(steps.items()):
        there = view.then(path) if version else view.now(path)
        status = there.status if there else None
        old = stat.S_IMODE(status.st_mode) if status and stat.S_ISDIR(status.st_mode) else None
        new = version.mode if version and version.kind is EntryKind.FOLDER else None
        only_mode = old is not None and new is not None
        if only_mode or _is_locked(old) or _is_locked(new):
            modes[path] = old, new
        if not only_mode:
            top = next((folder for folder in ancestors(path) if folder in leaving), path)
            leaving.setdefault(top, []).extend([(path[len(top) :], status)] if status else [])
    swaps = [
        _Swap(path, view.lasting_folder(path), f"{tag}-g{number}", _signature(old))
        for number, (path, old) in enumerate(leaving.items())
    ]
    for folder in {f for swap in swaps for f in (swap.folder, parent_of(swap.path))} - modes.keys():
        there, change = view.now(folder), view.recorded_change(folder)
        status = there.status if there and there.is_folder else None
        old = new = stat.S_IMODE(status.st_mode) if status else None
        if change:
            new = change.new.mode if change.new and not change.new.blob else None
        is_ours = status is None or os.geteuid() in (0, status.st_uid)
        if is_ours and (_is_locked(old) or _is_locked(new)):
            modes[folder] = old, new
    return _Journal(swaps, modes, list(steps))


def _is_locked(mode: int | None) -> bool:
    return mode is not None and mode & stat.S_IRWXU != stat.S_IRWXU


def _statuses(parent: int, name: str, path: str = "") -> Iterator[tuple[str, os.stat_result]]:
    if status := status_of(parent, name):
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            with entered(parent, name) as inner:
                for child in os.listdir(inner):
                    yield from _statuses(inner, child, f"{path}/{child}")


def _signature(statuses: Iterable[tuple[str, os.stat_result]]) -> str | None:
    """It changes with any write at or below a path, but not with a rename. None for nothing."""
    facts = sorted(
        (path,) if stat.S_ISDIR(each.st_mode) else (path, each.st_size, each.st_mtime_ns)
        for path, each in statuses
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest() if facts else None


def _changed_meanwhile(swap: _Swap) -> RefusedError:
    name = legible_name(swap.path)
    return RefusedError(f"Another program wrote to '{name}' meanwhile.", "Stop it, and try again.")
