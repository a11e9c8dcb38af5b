"""Applying a restore's plan, so that whatever happens the folder ends wholly old or wholly new.

1. Stage: build each new file or folder beside its place. A full disk shows here.
2. Swap: rename the old one aside and the new one in. Then change the case of names.
3. Check what was moved aside against the safety snapshot, and store any that changed meanwhile.
4. Only then delete it.

Until step 4, going back takes only renames, which need no room.
"""

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..disk import MANY_FILES, store_errors, sync_descriptors
from ..model.errors import RefusedError, StoreError, TurntreeError
from ..model.files import Entry, EntryKind
from ..model.reports import Skipped
from ..objects.snapshots import Difference, compare, edit, join, same
from ..objects.store import ObjectStore
from ..stages import reach
from ..text import legible_name
from .access import GONE, UnreadableError, opened, remove, status_of, unless_gone
from .coverage import Coverage
from .journal import Intent, Journal, Phase
from .obstacles import in_use
from .planning import Plan
from .swaps import Rename, Swap, plan_swaps

AnySwap = TypeVar("AnySwap", bound=Swap)


class Applied(Struct, frozen=True):
    safety: str
    changes: list[Difference]
    kept: list[Skipped]


class Recovery(Struct, frozen=True):
    token: str
    completed: bool
    """True if the restore was finished, False if it was rolled back."""
    safety: str


class Companion(Protocol):
    """Changes to uncovered paths, which are made or taken back together with a restore's own."""

    def stage(self) -> None: ...
    def displace(self) -> None: ...
    def place(self) -> None: ...
    def unplace(self) -> None: ...
    def put_back(self) -> None: ...
    def clean_up(self, completed: bool) -> list[Skipped]: ...


def make_intent(root: Path, store: ObjectStore, plan: Plan, hold: str, token: str) -> Intent:
    differences = compare(store, plan.safety, plan.swapped, all_folders=True)
    modes = {
        d.path: (d.old.mode, d.new.mode)
        for d in differences
        if d.old and d.new and d.old.kind is d.new.kind is EntryKind.FOLDER
    }
    changed = [*(swap.path for swap in plan_swaps(differences, "")), *plan.renames]
    for folder in set(map(posixpath.dirname, changed)) - modes.keys():
        with suppress(OSError), opened(root, folder) as descriptor:  # Staging reports the error.
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            if not mode & stat.S_IWUSR:
                modes[folder] = (mode, mode)
    return Intent(
        token=token,
        hold=hold,
        safety=plan.safety,
        result=plan.swapped,
        renames=plan.renames,
        tag=os.urandom(4).hex(),
        modes=modes,
        held_out=tuple(plan.held_out),
    )


class Restore:
    def __init__(
        self,
        store: ObjectStore,
        coverage: Coverage,
        journal: Journal,
        intent: Intent,
        companion: Companion | None,
    ) -> None:
        self._root, self._store, self._coverage = coverage.root, store, coverage
        self._journal, self._intent, self._companion = journal, intent, companion
        self._safety = intent.safety
        self._lease = store.lease()
        differences = compare(store, intent.safety, intent.result, all_folders=True)
        self._swaps = plan_swaps(differences, intent.tag)
        self._renames = [
            Rename(path, f"{intent.tag}-r{number}", name)
            for number, (path, name) in enumerate(sorted(intent.renames.items()))
        ]
        self._sync_each = len(differences) <= MANY_FILES // 10
        self._leftovers: list[Skipped] = []

    def apply(self, plan: Plan) -> Applied:
        # Recovery needs both after a repack, and the safety snapshot may yet be amended.
        snapshots = self._intent.safety, self._intent.result
        for name, snapshot in zip(working_refs(self._root), snapshots, strict=True):
            self._store.hold(name, snapshot, "A restore under way")
        self._store.flush()
        with store_errors("begin the restore, so no file was changed"):
            self._journal.begin(self._intent)
        try:
            reach("restore.journalled")
            self._go_forward(self._swaps)
        except (OSError, TurntreeError) as error:
            self._roll_back()
            self._journal.end()
            self._store.release(*working_refs(self._root))
            raise _failure(error) from error
        self._clean_up(completed=True)
        changes = plan.changes
        if self._safety != plan.safety:
            changes = compare(self._store, self._safety, plan.result)
        return Applied(self._safety, changes, plan.kept + self._leftovers)

    def recover(self) -> Recovery:
        self._safety = self._store.snapshot_of(self._intent.hold) or self._safety
        if self._journal.phase is Phase.SWAPPING and not self._companion:
            with suppress(OSError, TurntreeError):  # A restore that fails is rolled back below.
                self._rename_back()
                self._go_forward(list(self._unplaced()))
        completed = self._journal.phase is Phase.DONE
        if completed:
            self._clean_up(completed=True)
        else:
            self._roll_back()
        return Recovery(self._intent.token, completed, self._safety)

    def _unplaced(self) -> Iterator[Swap]:
        for swap in self._swaps:
            with self._in_parent(swap) as parent:
                if not swap.is_placed(parent):
                    yield swap

    def _go_forward(self, swaps: list[Swap]) -> None:
        if swaps:
            self._root.mkdir(parents=True, exist_ok=True)
        for folder, (mode, _) in sorted(self._intent.modes.items()):  # it may be read-only
            with errors_naming(folder), opened(self._root, folder) as descriptor:
                os.fchmod(descriptor, mode | stat.S_IRWXU)
        for swap in swaps:
            with self._in_parent(swap) as parent:
                swap.stage(parent, self._store, durable=self._sync_each)
                reach("restore.staging")
        if self._companion:
            self._companion.stage()
        self._sync()
        if held_out := set(self._intent.held_out) - self._coverage.held_out:
            self._coverage.update(held_out=self._coverage.held_out | held_out)
        reach("restore.staged")
        self._check_still_closed(swaps)
        self._journal.enter(Phase.SWAPPING)
        if self._companion:
            self._companion.displace()
        # Delete first: on a disk that ignores case, a later deletion could hit a new file.
        for swap in sorted(swaps, key=lambda swap: bool(swap.new)):
            with self._in_parent(swap) as parent:
                if status_of(parent, swap.displaced) and status_of(parent, swap.name):
                    self._save_displaced([swap])
                    remove(swap.displaced, parent)
                swap.displace(parent)
                reach("restore.displaced")
                swap.place(parent)
                reach("restore.placed")
        for rename in self._renames:
            with self._in_parent(rename) as parent:
                rename.forward(parent)
        if self._companion:
            self._companion.place()
        self._sync()
        self._save_displaced(self._swaps)
        if self._coverage.held_out != set(self._intent.held_out):
            self._coverage.update(held_out=self._intent.held_out)
        reach("restore.verified")
        self._journal.enter(Phase.DONE)

    def _check_still_closed(self, swaps: list[Swap]) -> None:
        """Refuse if a program has opened one of the files for writing since the plan was made."""
        paths = [path for swap in swaps for path in (swap.path, *swap.old)]
        for path, reason in in_use(self._root, paths).items():
            raise RefusedError(f"'{legible_name(path)}' is {reason}.", "Stop it, and try again.")

    def _rename_back(self) -> None:
        for rename, parent in self._surviving(self._renames):
            rename.back(parent)

    def _save_displaced(self, swaps: list[Swap]) -> None:
        late: dict[str, Entry] = {}
        limit = self._coverage.rescue_limit
        with self._store.lock:
            for swap in swaps:
                with self._in_parent(swap) as parent:
                    found = swap.survey(parent, swap.displaced, limit, self._store.secure_blob)
                    for path, entry in found:
                        old = swap.old.get(path)
                        if not same(entry, old) and not same(entry, swap.new.get(path)):
                            late[path] = replace(entry, private=old.private) if old else entry
            amended = edit(self._store, self._safety, late, prune=False) if late else self._safety
            self._lease = self._store.lease(amended)
        self._store.flush()
        if amended != self._safety:
            reach("restore.amending")
            self._store.hold(self._intent.hold, amended, "Before a restore")
            self._store.flush()
            self._safety = amended

    def _roll_back(self) -> None:
        try:
            if self._journal.phase is not Phase.STAGING:
                self._journal.enter(Phase.UNDOING)
                if self._companion:
                    self._companion.unplace()
                self._rename_back()
                for swap, parent in self._surviving(reversed(self._swaps)):
                    swap.take_back(parent)
                    reach("restore.undoing")
                if self._companion:
                    self._companion.put_back()
                self._sync()
                self._journal.enter(Phase.STAGING)
        except OSError as error:
            raise StoreError(
                f"A restore failed, and its files cannot all be put back yet: {error.strerror}.",
                f"Nothing is lost. Make {legible_name(str(self._root))} writable, and try again.",
            ) from error
        self._clean_up(completed=False)

    def _clean_up(self, completed: bool) -> None:
        """Delete temporary files and set folder modes. Failures are reported, not raised."""
        for swap in self._swaps:
            name = swap.displaced if completed else swap.staged
            with (
                self._listing_failures(join(swap.folder, name)),
                opened(self._root, swap.folder) as parent,
            ):
                reach("restore.cleaning")
                try:
                    remove(name, parent)
                except PermissionError as error:
                    if not completed or status_of(parent, swap.name):
                        raise
                    swap.take_back(parent)
                    reason = f"not all of it could be deleted: {error.strerror}"
                    self._leftovers.append(Skipped(swap.path, reason))
        for folder, modes in sorted(self._intent.modes.items(), reverse=True):
            with self._listing_failures(folder), opened(self._root, folder) as descriptor:
                os.fchmod(descriptor, modes[completed])
        if self._companion:
            self._leftovers += self._companion.clean_up(completed)

    def _sync(self) -> None:
        if not self._sync_each:
            os.sync()
            return
        folders = {each.folder: each for each in (*self._swaps, *self._renames)}
        sync_descriptors(parent for _, parent in self._surviving(folders.values()))

    def _surviving(self, swaps: Iterable[AnySwap]) -> Iterator[tuple[AnySwap, int]]:
        """Yield each swap whose parent folder still exists, with that folder's descriptor."""
        for swap in swaps:
            with unless_gone(), opened(self._root, swap.folder) as parent:
                yield swap, parent

    @contextmanager
    def _in_parent(self, swap: Swap) -> Iterator[int]:
        with errors_naming(swap.path), opened(self._root, swap.folder) as parent:
            yield parent

    @contextmanager
    def _listing_failures(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in GONE:
                self._leftovers.append(Skipped(path, f"could not be tidied: {error.strerror}"))


def working_refs(root: Path) -> tuple[str, str]:
    """The refs that keep a restore's snapshots for as long as its journal lasts."""
    key = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return f"restoring/{key}-before", f"restoring/{key}-after"


@contextmanager
def errors_naming(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnreadableError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RefusedError(f"Cannot restore '{legible_name(path or '.')}': {cause}.") from error


def _failure(error: OSError | TurntreeError) -> TurntreeError:
    outcome = "The folder is as it was before."
    if isinstance(error, TurntreeError):
        return type(error)(f"{error.message} {outcome}", error.hint)
    return RefusedError(f"Cannot restore: {error.strerror or error}. {outcome}")
