"""A project's working folder: taking snapshots of it, and restoring it."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from ..disk import store_errors
from ..model.config import Recording
from ..model.errors import RefusedError, StoreError
from ..model.reports import OnProgress, Skipped
from ..objects.listings import write_root
from ..objects.store import Lease, ObjectStore
from ..stages import reach
from ..text import legible_name
from .applying import Applied, Companion, Recovery, Restore, make_intent, working_refs
from .clean_files import CleanFiles
from .coverage import HELD_OUT, Coverage
from .index import KnownFolder, SnapshotWriter
from .journal import Journal, has_journal
from .names import EXACT, Folding, real_path, relative_to_root
from .planning import Plan, Planner
from .scanner import Scanner
from .sweep import Sweep, restat
from .target import Target
from .usergit import git_folders
from .watcher import Watcher

__all__ = ["Applied", "Capture", "Plan", "Recovery", "Target", "Workspace", "has_journal"]

Choose = Callable[[Sweep], Iterable[str]]


class Capture(Struct, frozen=True):
    snapshot: str
    skipped: tuple[Skipped, ...]


class Workspace:
    """Captures and restores one folder. Not thread-safe, but `audit` may run at any time."""

    def __init__(
        self,
        root: Path,
        store: ObjectStore,
        settings: Recording,
        state: Path,
        excluded: Sequence[Path] = (),
        purged: Sequence[str] = (),
    ) -> None:
        self.root = real_path(root)
        self._store = store
        with store_errors("open the folder's state"):
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._journal = Journal(state)
        self._coverage = Coverage(
            self.root, settings, state, [*excluded, store.path, state], purged
        )
        self._may_link = not purged  # the user's own packs may hold what was purged
        self._writer = SnapshotWriter(store, state / "stat-cache", self._coverage)
        self._may_ask_git = not self._writer.remembered
        self._watcher = Watcher(settings.watcher == "auto")
        self._scanner = Scanner(self._coverage, self._watcher, self._writer)
        self._sweep = Sweep(self.root, self._scanner.top)
        self._stale_paths: deque[str] = deque()
        self._identity: tuple[int, int] | None = None
        """The root's device and inode, or None if the last capture failed and lost its events."""
        self._latest: Capture | None = None
        self._lease: Lease | None = None
        self._interrupted = has_journal(state)
        self._unsaved = False
        if not self._interrupted:
            store.release(*working_refs(self.root))

    @property
    def watching(self) -> str:
        """`inotify`, or `scan` and why."""
        return self._watcher.description

    @property
    def is_current(self) -> bool:
        """Whether the last capture succeeded, so that the next need not visit everything."""
        return self._identity is not None

    @property
    def sweeps(self) -> bool:
        """Whether the next capture will find its changes by a `Sweep`."""
        return self.is_current and not self._watcher.active

    @property
    def folding(self) -> Folding:
        return self._coverage.folding

    @property
    def coverage(self) -> Coverage:
        return self._coverage

    @property
    def index(self) -> KnownFolder:
        return self._scanner.top

    def take_visited(self) -> tuple[KnownFolder, set[str]]:
        """The index, and the folders that scans have looked into since the last call."""
        visited, self._scanner.visited = self._scanner.visited, set()
        return self._scanner.top, visited

    def capture(
        self,
        full: bool = False,
        progress: OnProgress | None = None,
        when_read: Callable[[], None] = lambda: None,
        choose: Choose = Sweep.everything,
    ) -> Capture:
        """Take a snapshot of the folder. Flush the store to make it durable.

        `when_read` is called once all files are read. Later changes are not in the snapshot.
        If the folder `sweeps`, the snapshot has only the changes that `choose` returns.
        """
        if self._interrupted:
            raise RefusedError("A restore was interrupted, and has yet to be finished or undone.")
        with self._store.lock, self._reading():
            if self._may_link and self._latest is None and not self._writer.remembered:
                self._store.link_packs(git_folders(self.root)[1] / "objects")
            self._coverage.learn_folding()
            if self._watcher.active and self.folding != EXACT:
                self._watcher.give_up("this disk ignores case, so events may misspell names")
            known, self._identity = self._identity, None
            if known is None:
                self._writer.forget_lost(self._scanner.top)
            identity = _identify(self.root)
            changed: Iterable[str] | None = self._watcher.drain()
            deep = full or known is None or identity != known
            if deep:
                self._sweep.forget_changes()
            elif not self._watcher.active:
                changed = choose(self._sweep)
            deep = deep or changed is None
            self._scanner.mark(changed or (), written=True)
            self._scanner.mark(self._stale_paths.popleft() for _ in range(len(self._stale_paths)))
            self._scanner.mark_git_changes()
            self._writer.met_hard_link = False
            self._read(deep, progress)
            if self._writer.met_hard_link and not deep:
                # A write through one name raises no event for the file's other names.
                if self._sweep.partial:
                    self._scanner.mark(self._sweep.everything(), written=True)
                self._read(self._watcher.active, progress)
            when_read()
            capture = self._write()
            self._identity = identity
            return capture

    def amend(self, choose: Choose) -> Capture:
        """Add the chosen changes to the last snapshot, and nothing else that has happened since."""
        if not (self.sweeps and self._latest):
            return self.capture()
        with self._store.lock, self._reading():
            if _identify(self.root) != self._identity:
                return self._latest
            known, self._identity = self._identity, None
            self._scanner.mark(choose(self._sweep), written=True)
            self._read(False, None)
            capture, self._identity = self._write(), known
            return capture

    def audit(self) -> None:
        """Look for writes that raise no event, and have the next capture read those files."""
        if self._watcher.active:
            scans = self._scanner.deep_scans
            for stale in restat(self.root, self._scanner.top):
                if self._scanner.deep_scans != scans:
                    return  # a full scan has started, and will find the same changes
                self._stale_paths.extend(stale)

    def adopt(self, paths: Iterable[str]) -> list[str]:
        """Start covering ignored files, as private files. Returns the newly covered paths.

        Symlinks are followed, as an edit would follow them. Paths outside the project are passed
        over.
        """
        inside = {path for path in map(self._resolve, paths) if path} - self._coverage.adopted
        if not inside:
            return []
        self.capture(choose=lambda sweep: sweep.along(inside))
        adopted = sorted(filter(self._scanner.is_ignored, inside))
        if adopted:
            self._coverage.update(adopted=self._coverage.adopted.union(adopted))
            self._scanner.mark(adopted)
            self._scanner.top.node = None
        return adopted

    def held_out(self) -> list[str]:
        """Folders that a restore stopped ignoring. They stay uncovered until `include`."""
        if self._coverage.held_out:
            self.capture()
        return sorted(self._coverage.held_out)

    def include(self, folder: str) -> None:
        """Cover one of the `held_out` folders."""
        self._coverage.update(held_out=self._coverage.held_out - {folder})
        self._scanner.mark([folder])

    def plan(self, target: Target, full: bool = True) -> Plan:
        """What restoring the target would do. Without `full`, it is good only for a preview."""
        with self._store.lock, self._reading():
            current = self.capture(full).snapshot
            return Planner(self._store, self._coverage, self._scanner, target, current).plan()

    def apply(
        self, plan: Plan, hold: str, token: str, companion: Companion | None = None
    ) -> Applied:
        """Carry out a plan whose safety snapshot is held under the ref name `hold`.

        Call `finish` once the outcome is recorded. An error leaves the folder as it was, and
        no journal, unless it says otherwise.
        """
        if self._journal.phase:
            raise RefusedError("An earlier restore has yet to be finished.")
        intent = make_intent(self.root, self._store, plan, hold, token)
        restore = Restore(self._store, self._coverage, self._journal, intent, companion)
        self._scanner.mark(self._coverage.held_out | plan.held_out)
        try:
            return restore.apply(plan)
        except BaseException:
            self._interrupted = self._journal.phase is not None
            raise

    def recover(self, companion: Companion | None = None) -> Recovery | None:
        """Finish or roll back the restore in the journal. Call `finish` afterwards."""
        intent = self._journal.read()
        if intent is None:
            return None
        recovery = Restore(self._store, self._coverage, self._journal, intent, companion).recover()
        self._interrupted, self._identity = False, None
        self._scanner.mark(intent.held_out)
        return recovery

    def finish(self) -> None:
        """End the journal, unless the folder is still part old and part new."""
        if not self._interrupted and self._journal.phase:
            reach("restore.finishing")
            with store_errors("end the restore's journal"):
                self._journal.end()
            self._store.release(*working_refs(self.root))

    def save(self) -> None:
        """Write the stat cache, so that a later process need not read every file."""
        if self._unsaved:
            self._writer.save(self._scanner.top)
            self._unsaved = False

    def close(self) -> None:
        try:
            self.save()
        except StoreError as error:
            logging.warning("The next scan will read every file. %s", error.message)
        finally:
            self._watcher.give_up("closed")
            self._sweep.close()

    def _read(self, deep: bool, progress: OnProgress | None) -> None:
        if self._may_ask_git:
            self._may_ask_git = False
            with closing(CleanFiles(self._store, self._coverage)) as clean:
                self._scanner.scan(deep, clean)
        else:
            self._scanner.scan(deep)
        reach("capture.scanned")
        if self._latest is None or self._scanner.top.node is None:
            self._latest, self._unsaved = None, True
            self._writer.read(self._scanner.top, self._scanner.unread, progress)

    def _write(self) -> Capture:
        if self._latest is None:
            node = self._writer.write(self._scanner.top)
            snapshot = write_root(self._store, node, self._coverage.private_rules)
            self._lease = self._store.lease(snapshot)
            skipped = [each for group in self._writer.skipped.values() for each in group]
            self._latest = Capture(snapshot, tuple(sorted(skipped, key=lambda each: each.path)))
        if self._coverage.held_out:
            # Stop tracking held-out folders that are ignored again, or deleted.
            live = {each.path for each in self._latest.skipped if each.reason == HELD_OUT}
            if live != self._coverage.held_out:
                self._coverage.update(held_out=live)
        return self._latest

    def _resolve(self, path: str) -> str | None:
        relative = None if "\0" in path else relative_to_root(self.root, str(self.root / path))
        if relative is None or os.path.isdir(self.root / relative):
            return None
        return None if ".git" in relative.lower().split("/") else relative

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            shown = legible_name(str(self.root))
            raise RefusedError(f"Cannot read {shown}: {error.strerror or error}.") from error


def _identify(root: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(root)
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino
