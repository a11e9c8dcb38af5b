"""Working out what a restore would do. Nothing here changes the folder.

A path is overwritten or deleted only if the safety snapshot holds it, and deleted only if the
target would have covered it. Everything else stays, and is listed.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from ..model.errors import PATHS_HINT, NotFoundError, StoreError
from ..model.files import Entry, EntryKind
from ..model.reports import Skipped
from ..objects.snapshots import (
    LINKED_WORKTREE,
    Difference,
    check_path,
    compare,
    edit,
    entry_at,
    join,
    uncovered,
)
from ..objects.store import Lease, ObjectStore
from ..text import legible_name
from . import obstacles
from .access import GONE, UnreadableError, opened, read_entry, unreadable
from .coverage import OTHER_VERSION_CONTROL, Coverage, ancestors
from .ignore import IGNORE_FILE
from .scanner import Scanner
from .spelling import renamed
from .target import ResolvedTarget, Target
from .usergit import is_linked_worktree
from .whole_databases import Steps, left_files, left_folders

NOT_COVERED = "not covered"
NEW_REPOSITORY = "a repository that was not there at the checkpoint"
BARE_REPOSITORY = "a bare git repository, which would lose commits"

_FILES_NAMED_SINGLY = 10


class Plan(Struct, frozen=True, kw_only=True):
    safety: str
    """A snapshot of the folder now, including uncovered files that the plan would overwrite."""
    result: str
    """A snapshot of the folder as it would be after the restore."""
    swapped: str
    """`result` before the renames."""
    renames: dict[str, str]
    """A new last name for each path that is to change only in case or normal form."""
    changes: list[Difference]
    kept: list[Skipped]
    open_databases: list[Skipped]
    """The items of `kept` that are open databases. The restored code may not match their data."""
    warnings: list[str]
    held_out: frozenset[str]
    """The folders to leave uncovered afterwards, if they are then no longer ignored."""
    lease: Lease


class Planner:
    def __init__(
        self, store: ObjectStore, coverage: Coverage, scanner: Scanner, target: Target, current: str
    ) -> None:
        self._root, self._store, self._coverage = coverage.root, store, coverage
        self._scanner, self._current = scanner, current
        self._target = ResolvedTarget(store, coverage, target, current)
        self._disk, self._past = self._target.disk, self._target.past
        self._chosen, self._overrides = self._target.is_chosen, self._target.overrides
        self._kept = dict(self._target.clashes)
        self._open_databases: list[Skipped] = []
        self._listed: set[tuple[str, str]] = set()
        self._untouchable: set[str] = set()
        self._guards: dict[str, str | None] = {}

    def plan(self) -> Plan:
        current, wanted = self._current, self._target.wanted
        self._check_chosen_paths()
        differences = compare(self._store, current, wanted, all_folders=True)
        for difference in differences:
            if difference.new:
                check_path(difference.path)
        self._target.choose_whole_databases(differences)
        safety = current
        if occupants := self._save_occupants(differences):
            safety = edit(self._store, current, occupants, prune=False)
            differences = compare(self._store, safety, wanted, all_folders=True)
        steps = self._choose_steps(differences)
        while self._leave_obstructed(steps, safety):
            steps = self._choose_steps(differences)
        self._check_objects(steps)
        excludes_differ = self._past.listing("").excludes != self._scanner.top.listing.excludes
        rules_differ = excludes_differ or _has_ignore_file(each.path for each in differences)
        self._list_uncovered(steps, rules_differ)
        swapped = edit(self._store, safety, steps, prune=False)
        renames = dict(self._choose_renames(swapped))
        result = renamed(self._store, swapped, renames)
        return Plan(
            safety=safety,
            result=result,
            swapped=swapped,
            renames=renames,
            changes=compare(self._store, safety, result),
            kept=[Skipped(path, reason) for path, reason in sorted(self._kept.items())],
            open_databases=self._open_databases,
            warnings=list(obstacles.hard_link_warnings(self._root, steps)),
            held_out=self._hold_out(steps),
            lease=self._store.lease(safety, swapped, result),
        )

    def _choose_renames(self, swapped: str) -> Iterator[tuple[str, str]]:
        for path, name in self._target.renames.items():
            if not entry_at(self._store, swapped, path):
                continue
            if self._target.is_all_chosen(path, swapped):
                yield from [] if self._guarded(path) else [(path, name)]
            elif self._target.has_chosen_below(path):
                self._kept[path] = f"not renamed to {legible_name(name)}: it has other files in it"

    def _check_chosen_paths(self) -> None:
        sides = self._current, self._target.wanted
        for path in sorted((self._target.paths or set()) - self._overrides.keys()):
            known = any(entry_at(self._store, side, path) for side in sides)
            above = not known and any(path in ancestors(other) for other in self._overrides)
            if not (known or above or os.path.lexists(self._root / path)):
                raise NotFoundError(
                    f"'{legible_name(path)}' is neither in the checkpoint nor in the folder.",
                    PATHS_HINT,
                )

    def _save_occupants(self, differences: list[Difference]) -> dict[str, Entry | None]:
        """Store the uncovered files and folders that the restore would overwrite or delete."""
        paths = {d.path for d in differences if d.old is None and self._chosen(d.path)}
        paths |= {p for p, entry in self._overrides.items() if not entry and self._chosen(p)}
        paths |= {folder for path in paths for folder in ancestors(path)}
        occupants: dict[str, Entry | None] = {}
        for path in sorted(paths):
            folder, _, name = path.rpartition("/")
            known = self._scanner.find(folder)
            if (known.path == folder and name in known.listing.entries) or self._guarded(path):
                continue
            try:
                if self._disk.has(path):
                    with opened(self._root, folder) as descriptor:
                        limit = self._coverage.rescue_limit
                        entry = read_entry(descriptor, name, limit, self._store.write_blob)
                    if entry and entry.kind is EntryKind.FOLDER:
                        self._disk.names_in(path)
                    occupants[path] = entry
            except UnreadableError as reason:
                self._leave(path, str(reason))
            except OSError as error:
                self._leave(path, unreadable(error))
        return occupants

    def _choose_steps(self, differences: list[Difference]) -> dict[str, Entry | None]:
        steps: dict[str, Entry | None] = {}
        busy: set[str] = set()
        # In reverse order, a folder comes after all that is in it.
        for difference in reversed(differences):
            path, old, new = difference.path, difference.old, difference.new
            chosen = self._chosen(path)
            if not (chosen or path in busy) or self._guarded(path):
                continue
            if old and old.kind is EntryKind.FOLDER:
                if new and new.kind is EntryKind.FOLDER:
                    go = chosen and (path in self._overrides or bool(self._past.entry(path)))
                else:
                    go = self._may_remove_folder(difference, steps, path in busy)
                    new = new if chosen else None
            else:
                go = new is not None or self._may_delete(path, old)
            if go:
                steps[path] = new
                busy.update(ancestors(path))
        return steps

    def _leave_obstructed(self, steps: Steps, safety: str) -> bool:
        """Rule out some steps that cannot be taken safely. True if there were any."""
        before = len(self._untouchable)
        # Check folders first, and files in the next round, without those folders' steps.
        folders = list(left_folders(self._disk, self._scanner, steps))
        for database in folders or left_files(self._target, steps, safety):
            self._untouchable.update(database.parts)
            if database.reason and database.is_open:
                self._leave_open_database(database.path, database.reason)
            elif database.reason:
                self._kept.setdefault(database.path, database.reason)
        if len(self._untouchable) > before:
            return True
        for path, owned in obstacles.forbidden(self._root, steps).items():
            self._untouchable.add(path)
            self._kept[owned] = obstacles.NOT_YOURS
        for path, reason in obstacles.in_use(self._root, steps).items():
            if obstacles.has_database_header(self._root, path):
                self._leave_open_database(path, reason)
            self._leave(path, reason)
        return len(self._untouchable) > before

    def _leave_open_database(self, path: str, reason: str) -> None:
        self._kept[path] = reason
        self._open_databases.append(Skipped(path, reason))

    def _may_delete(self, path: str, old: Entry | None) -> bool:
        if path in self._overrides:
            return True
        private = (old and old.private) or self._coverage.keep.has_file(path)
        if blind := self._past.blind_spot(path, is_folder=False):
            self._keep(path if self._past.entry(blind.path) else blind.path, blind.reason)
        elif private and not self._past.covers_private:
            self._keep(path, "private, and the checkpoint holds no private files")
        elif any(map(self._is_new_repository, ancestors(path))):
            self._keep(path, f"in {NEW_REPOSITORY}")
        else:
            return True
        return False

    def _may_remove_folder(self, difference: Difference, steps: Steps, emptied: bool) -> bool:
        path, new = difference.path, difference.new
        blind = None if new else self._past.blind_spot(path, is_folder=True)
        left = [name for name in self._disk.names_in(path) if join(path, name) not in steps]
        if left and self._chosen(path):
            if new:
                self._kept[path] = "a folder with files that are not covered is in the way"
            elif not blind:
                covered = self._scanner.find(path).listing.entries
                for name in set(left) - covered.keys():
                    self._keep(join(path, name), NOT_COVERED)
        if left:
            return False
        if blind and not emptied and path not in self._overrides:
            if difference.old and not difference.old.private:
                self._keep(path if self._past.entry(blind.path) else blind.path, blind.reason)
            return False
        return True

    def _guarded(self, path: str) -> bool:
        """Whether the path lies in something that a restore must leave whole."""
        for place in reversed([path, *ancestors(path)]):
            if place not in self._guards:
                self._guards[place] = self._guard(place)
            reason = self._guards[place]
            if reason == NEW_REPOSITORY and self._asked_for(path, place):
                continue
            if reason:
                self._leave(place, reason)
            if reason or place in self._untouchable:
                return True
        return False

    def _guard(self, path: str) -> str | None:
        if reason := self._coverage.exclusion(path):
            return reason
        if self._disk.is_bare_repository(path) and not self._scanner.tracks_below(path):
            return BARE_REPOSITORY
        if not self._disk.is_repository(path):
            return None
        if is_linked_worktree(self._root / path):
            return LINKED_WORKTREE
        return NEW_REPOSITORY if self._is_new_repository(path) else None

    def _asked_for(self, path: str, repository: str) -> bool:
        """Whether the user asked for this path in a new repository explicitly."""
        named = self._target.paths or set()
        within = [step for step in (path, *ancestors(path)) if len(step) >= len(repository)]
        existed = self._past.entry(repository) is not None
        return path in self._overrides or (existed and not named.isdisjoint(within))

    def _is_new_repository(self, path: str) -> bool:
        if not self._disk.is_repository(path):
            return False
        then, existed = self._past.listing(path), self._past.entry(path)
        markers = OTHER_VERSION_CONTROL & self._disk.readable_names_in(path)
        may_have_had_marker = existed and any(
            name in then.entries or self._past.blind_spot(join(path, name), is_folder=True)
            for name in markers
        )
        if then.repository or may_have_had_marker:
            return False
        # A snapshot does not notice a repository in a folder that it entered only for a few files.
        return not (existed and self._past.is_ignored_folder(path))

    def _check_objects(self, steps: Steps) -> None:
        for path, entry in steps.items():
            if entry and entry.blob and not self._store.has(entry.blob):
                raise StoreError(
                    f"The store has lost the checkpoint's copy of '{legible_name(path)}'.",
                    "Nothing was changed. Run `turntree doctor`, or restore other paths.",
                )

    def _list_uncovered(self, steps: Steps, rules_differ: bool) -> None:
        """Report as kept the paths that the target or the current snapshot does not cover."""
        found = {
            skipped.path: f"not in the checkpoint ({skipped.reason})"
            for skipped in uncovered(self._store, self._target.snapshot)
        }
        for skipped in uncovered(self._store, self._current):
            if not self._past.entry(skipped.path):
                found[skipped.path] = skipped.reason
        for path, reason in found.items():
            if self._chosen(path) and path not in steps and path not in self._overrides:
                self._kept[path] = reason
        waiting = list(self._scanner.ignored_paths()) if rules_differ else []
        while waiting:
            path, is_folder = waiting.pop()
            if path in steps or path in self._overrides or self._past.blind_spot(path, is_folder):
                continue
            if is_folder and self._past.entry(path):
                waiting += self._contents(path)
            elif self._chosen(path) and not self._past.entry(path):
                self._keep(path, "ignored now")
        for path in (self._target.paths or set()) - steps.keys() - self._overrides.keys():
            if not (self._past.entry(path) or entry_at(self._store, self._current, path)):
                self._keep(path, NOT_COVERED)

    def _hold_out(self, steps: Steps) -> frozenset[str]:
        """The folders to hold out after the restore: uncovered now, and not in the target."""
        held = {path for path in self._coverage.held_out if not self._chosen(path)}
        waiting = list(self._coverage.held_out - held)
        if _has_ignore_file(steps):
            waiting += [path for path, is_folder in self._scanner.ignored_paths() if is_folder]
        while waiting:
            path = waiting.pop()
            if self._past.entry(path) and not self._past.blind_spot(path, is_folder=True):
                waiting += [inner for inner, is_folder in self._contents(path) if is_folder]
            else:
                held.add(path)
        return frozenset(held)

    def _contents(self, folder: str) -> Iterator[tuple[str, bool]]:
        try:
            with opened(self._root, folder) as descriptor, os.scandir(descriptor) as items:
                for item in items:
                    if item.name != ".git":
                        yield join(folder, item.name), item.is_dir(follow_symlinks=False)
        except OSError as error:
            if error.errno not in GONE:
                self._kept.setdefault(folder, unreadable(error))

    def _keep(self, path: str, reason: str) -> None:
        """List a path as kept. A folder of only a few files is listed file by file."""
        if path not in self._kept and (path, reason) not in self._listed:
            self._listed.add((path, reason))
            inside = list(islice(self._contents(path), _FILES_NAMED_SINGLY + 1))
            few = 0 < len(inside) <= _FILES_NAMED_SINGLY and not any(sub for _, sub in inside)
            for name in [name for name, _ in inside] if few else [path]:
                self._kept.setdefault(name, reason)

    def _leave(self, path: str, reason: str) -> None:
        self._kept[path] = reason
        if reason != NEW_REPOSITORY:
            self._untouchable.add(path)


def _has_ignore_file(paths: Iterable[str]) -> bool:
    return IGNORE_FILE in map(posixpath.basename, paths)
