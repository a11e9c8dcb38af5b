"""Planning a restore's recorded and guarded files together, and saving what it would replace."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..guard.folder_view import FolderView, parent_of
from ..guard.guard import Guard
from ..guard.planning import GuardedPlan, GuardedPlanner
from ..guard.repositories import repository_of
from ..guard.selection import Choice
from ..guard.swaps import GuardedSwaps
from ..guard.versions import save
from ..guard.wanted import Wanted
from ..model.authors import TURNTREE
from ..model.errors import RefusedError
from ..model.files import EntryKind
from ..model.guard_log import Happened, Held
from ..objects.snapshots import compare, entry_at
from ..objects.store import ObjectStore
from ..stages import reach
from ..text import some
from ..workspace.coverage import PastCoverage, is_under
from ..workspace.folder import Plan, Target
from ..workspace.ignore import IGNORE_FILE
from ..workspace.obstacles import hard_link_warnings
from ..workspace.whole_databases import PARTIAL_FOLDER

NOT_IGNORED = "git no longer ignores {}. What it does not ignore is recorded, and can be shared."


@dataclass
class GuardedRestore:
    """Use it from a thread, with the folder locked and after a look."""

    guard: Guard
    store: ObjectStore
    target: Target
    wanted: Wanted
    choice: Choice
    unsaved: dict[str, str] = field(default_factory=dict)
    marks: tuple[int, int] | None = None
    """The log's `SAVED` entries for this restore lie between these."""
    recorded: Plan = field(init=False)
    guarded: GuardedPlan = field(init=False)

    def plan(self) -> None:
        self._plan_both(self.target)
        going = (path for path, version in self.guarded.steps.items() if version is None)
        safety = self.recorded.safety
        if vacated := frozenset(
            p for p in going if p[0] == "/" or not entry_at(self.store, safety, p)
        ):
            self._plan_both(replace(self.target, vacated=vacated))
        self._keep_unrecorded()

    def save(self) -> None:
        """Durably store all that the plan replaces. What cannot be is planned to stay."""
        store = self.guard.store
        while self.guarded.steps:
            start, failed = store.mark, len(self.unsaved)
            with store.atomic():
                for path in self.guarded.steps:
                    self._save(path)
            if len(self.unsaved) == failed:
                store.flush()
                self.marks = start, store.mark
                reach("restore.guarded.saved")
                return
            store.drop_versions(range(start + 1, store.mark + 1), None)
            self.plan()

    def swaps(self, state: Path) -> GuardedSwaps | None:
        return GuardedSwaps.planned(state, self.guard.store, self.guarded) if self.marks else None

    def _save(self, path: str) -> None:
        store, view = self.guard.store, self.guarded.view
        there = view.then(path) if self.guarded.steps[path] else view.now(path)
        try:
            with store.atomic():
                limit, version = self.guard.copier.size_limit, None
                if there and there.status:
                    version = save(store, path, view.place(path), there.status, limit)
                store.log(path, Happened.SAVED, version, (TURNTREE, False))
        except OSError as error:
            self.unsaved[path] = f"it cannot be saved first: {error.strerror}"

    def _keep_unrecorded(self) -> None:
        """What comes back without its ignore rule would be recorded, and could then be exported."""
        plan, steps = self.recorded, self.guarded.steps
        after, then = (PastCoverage(self.store, s) for s in (plan.result, self.target.snapshot))
        # A folder that gets its own rules back is left to those.
        settled = {parent_of(p) for p in steps if os.path.basename(p) == IGNORE_FILE}
        folders, files = set(), []
        for path, version in sorted(steps.items()):
            if not version or path[0] == "/" or repository_of(path) or is_under(path, settled):
                continue
            is_folder = version.kind is EntryKind.FOLDER
            if version.size > self.guard.copier.size_limit or after.blind_spot(path, is_folder):
                settled.add(path)
            elif path not in self.wanted.wishes or after.entry(path):
                continue
            elif self.wanted.is_exact and not then.blind_spot(path, is_folder):
                continue  # an undo also has paths that were never ignored
            elif is_folder:
                folders.add(path)
                settled.add(path)
            else:
                files.append(path)
        warnings = [NOT_IGNORED.format(some(files))] if files and "" not in settled else []
        held_out = plan.held_out | folders
        self.recorded = replace(plan, held_out=held_out, warnings=[*plan.warnings, *warnings])

    def _has_only_our_link(self, view: FolderView, path: str) -> bool:
        file, there = self.guard.store.current(path), view.now(path)
        content = self.guard.store.content_of(file.version) if file else None
        links = there.status.st_nlink if there and there.status else 0
        return content is not None and content.held is Held.LINK and links == 2

    def _plan_both(self, target: Target) -> None:
        workspace = self.guard.workspace
        self.recorded = plan = workspace.plan(target, full=False)
        differences = compare(self.store, plan.safety, plan.swapped, all_folders=True)
        view = FolderView(workspace.root, workspace.folding, differences)
        if plan.warnings:
            shared = {
                e.path: e.new for e in differences if not self._has_only_our_link(view, e.path)
            }
            self.recorded = replace(plan, warnings=list(hard_link_warnings(view.root, shared)))
        planner = GuardedPlanner(
            self.guard.store, workspace.coverage, view, self.wanted, self.choice
        )
        partial = {each.path: each.reason for each in plan.kept if each.reason == PARTIAL_FOLDER}
        try:
            self.guarded = planner.plan(self.unsaved | partial)
        except OSError as error:
            raise RefusedError(f"Cannot look at the guarded files: {error}.") from error
