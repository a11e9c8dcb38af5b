"""Working out what a restore would do to guarded files. Nothing here changes the folder."""

from dataclasses import dataclass, field
from functools import cache

from ..model.files import EntryKind
from ..model.guard_log import Version
from ..model.guarded import GuardedAction, GuardedChange
from ..model.reports import Skipped
from ..text import legible_name
from ..workspace.coverage import Coverage, ancestors
from ..workspace.databases import SIDE_SUFFIXES, main_file
from . import obstacles, versions
from .folder_view import FolderView, Occupant, parent_of
from .selection import Choice, Selection
from .store import GuardStore
from .wanted import Wanted, Wish

DIFFERS = "it differs"
OLDER_VERSION = "an older version, as the last one is lost"
FOLDER_IN_PLACE = "a folder with files in it is in its place"
WITH_DATABASE = "it goes only together with its database"
SIDE_FILES_GO = "its side files are saved and removed"

Steps = dict[str, Version | None]


@dataclass
class GuardedPlan:
    view: FolderView
    steps: Steps = field(default_factory=dict)
    """What to put at each path. None deletes it."""
    changes: dict[str, GuardedChange] = field(default_factory=dict)
    open_databases: list[Skipped] = field(default_factory=list)


class GuardedPlanner:
    def __init__(
        self,
        store: GuardStore,
        coverage: Coverage,
        view: FolderView,
        wanted: Wanted,
        choice: Choice,
    ) -> None:
        self._store, self._view, self._wanted = store, view, wanted
        self._selection = selection = Selection(coverage, view, wanted, choice)
        self._all, self._wishes, self._is_asked = (
            selection.all,
            selection.chosen,
            selection.is_asked,
        )
        coming = (p for p, wish in self._all.items() if not wish.is_made_later or self._is_asked(p))
        self._parents = {folder for path in coming for folder in ancestors(path)}
        self._is_same = cache(self._compare)
        self._held: dict[str, str] = {}
        self._plan = GuardedPlan(view)

    def plan(self, held: dict[str, str]) -> GuardedPlan:
        """`held` has the files and folders that are known to have to stay, and why."""
        self._held = dict(held)
        open_databases: list[Skipped] = []
        while True:
            self._plan = plan = GuardedPlan(self._view, open_databases=open_databases)
            self._decide()
            found = obstacles.find(self._store, self._view, plan.steps, plan.changes, self._wanted)
            if not (new := [each for each in found if each.path not in self._held]):
                return plan
            self._held |= {each.path: each.reason for each in new}
            open_databases += [Skipped(e.path, e.reason) for e in new if e.is_open_database]

    def _decide(self) -> None:
        for path in reversed(self._wishes):  # a folder comes after all that is in it
            if self._wishes[path].version is None:
                self._delete(path)
        for path, wish in self._wishes.items():
            if wish.version:
                self._bring_back(path, wish, self._is_asked(path))
        for main in sorted({main_file(path) for path in self._plan.steps}):
            self._complete_database(main)
        for path, version in list(self._plan.steps.items()):
            for folder in self._view.missing_above(path) if version else ():
                self._plan.steps.setdefault(folder, self._folder_version(folder))
        self._plan.changes |= {each.path.rstrip("/"): each for each in self._selection.others()}

    def _delete(self, path: str) -> None:
        there, recorded = self._view.now(path), self._view.recorded_change(path)
        if there is None or (recorded and recorded.old):
            return
        if reason := there.problem or self._hold_on(path):
            self._keep(path, reason)
        elif not there.is_folder or self._is_emptied(path):
            self._plan.steps[path] = None
            if not (there.is_folder and path in self._parents):
                self._list(path, GuardedAction.DELETE, is_folder=there.is_folder)

    def _bring_back(self, path: str, wish: Wish, asked: bool) -> None:
        version, there = wish.version, self._view.then(path)
        assert version
        is_folder = version.kind is EntryKind.FOLDER
        if there and not (there.status or there.problem):
            return  # it is restored as a recorded path
        if there is None and is_folder and path in self._parents:
            return  # it comes back with its files
        if there and self._is_same(path):
            return
        note = None
        if lost := versions.why_lost(self._store, version):
            if wish.earlier is None or versions.why_lost(self._store, wish.earlier):
                if asked or wish.destroyed:
                    self._list(path, GuardedAction.LOST, lost)
                return
            version, note = wish.earlier, OLDER_VERSION
        if reason := self._obstacle(path, there, is_folder):
            self._keep(path, reason)
        elif not asked and (reason := DIFFERS if there else wish.stays_missing):
            self._list(path, GuardedAction.KEEP, reason, is_folder, can_take=True)
        elif reason := self._hold_on(path):
            self._keep(path, reason)
        else:
            self._plan.steps[path] = version
            action = GuardedAction.OVERWRITE if there else GuardedAction.CREATE
            self._list(path, action, note, is_folder)

    def _obstacle(self, path: str, there: Occupant | None, is_folder: bool) -> str | None:
        for folder in ancestors(path):
            above = self._view.then(folder)
            if above and not above.is_folder and not self._plan.steps.get(folder):
                return above.problem or f"{legible_name(folder)} is no longer a folder"
        if there and there.is_folder and not is_folder and not self._is_emptied(path):
            return FOLDER_IN_PLACE
        return there.problem if there else None

    def _complete_database(self, main: str) -> None:
        """Change all of a database's files, or none."""
        steps, changes, view = self._plan.steps, self._plan.changes, self._view
        sides = [main + suffix for suffix in SIDE_SUFFIXES]
        has_folder = view.now(parent_of(main))
        sides = [side for side in sides if side in self._all or (has_folder and view.now(side))]
        version = steps.get(main)
        is_image = bool(version and version.database)
        if not (sides and (is_image or obstacles.is_database_at(view, main))):
            return
        is_alone = main in changes or view.is_replaced(main) or not any(map(self._is_asked, sides))
        if main not in steps and is_alone:
            for side in steps.keys() & sides:
                del steps[side]
                self._keep(side, WITH_DATABASE)
            return
        is_sqlite = is_image or obstacles.has_sqlite_header(view, main)
        for side in sides:
            wish, there = self._all.get(side), view.then(side)
            if wish and wish.version and not (is_image or wish.is_made_later):
                self._bring_back(side, wish, asked=True)
                continue
            steps.pop(side, None)
            changes.pop(side, None)
            is_stale = is_sqlite or self._store.entries(self._wanted.since, path=side)
            if there and there.status and not there.is_folder and is_stale:
                steps[side] = None
                if version:
                    self._list(main, changes[main].action, changes[main].reason or SIDE_FILES_GO)
        left = (changes[each] for each in sides if each in changes and each not in steps)
        held = filter(None, (*(each.reason for each in left), *map(self._hold_on, sides)))
        if reason := next(held, None):
            for path in steps.keys() & {main, *sides}:
                del steps[path]
                if path in changes:
                    self._keep(path, f"a side file cannot go with it: {reason}")

    def _is_emptied(self, folder: str) -> bool:
        names, steps = self._view.names_in(folder), self._plan.steps
        if names is None or self._view.gains_recorded_files(folder):
            return False
        return all(steps.get(f"{folder}/{name}", True) is None for name in names)

    def _compare(self, path: str) -> bool:
        there, version = self._view.then(path), self._all[path].version
        if not (there and there.kind and there.status and version):
            return False
        return versions.is_same(self._store, path, self._view.place(path), there.status, version)

    def _folder_version(self, path: str) -> Version:
        version = wish.version if (wish := self._all.get(path)) else None
        if version and version.kind is EntryKind.FOLDER:
            return version
        return Version(EntryKind.FOLDER, self._usual_mode(path), 0, 0)

    def _usual_mode(self, path: str) -> int:
        """As open as the folder above it, but writable by its owner alone."""
        above = self._view.now(self._view.lasting_folder(path))
        return (above.status.st_mode & 0o755 if above and above.status else 0o755) | 0o700

    def _hold_on(self, path: str) -> str | None:
        places = (path, *ancestors(path)) if self._held else ()
        return next(filter(None, map(self._held.get, places)), None)

    def _keep(self, path: str, reason: str) -> None:
        self._list(path, GuardedAction.KEEP, reason)

    def _list(
        self,
        path: str,
        action: GuardedAction,
        reason: str | None = None,
        is_folder: bool = False,
        can_take: bool = False,
    ) -> None:
        self._plan.changes[path] = GuardedChange(path + "/" * is_folder, action, reason, can_take)
