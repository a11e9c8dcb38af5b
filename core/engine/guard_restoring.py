"""Planning a restore's recorded and guarded files together, and saving what it would replace."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..guard.folder_view import FolderView
from ..guard.guard import Guard
from ..guard.planning import GuardedPlan, GuardedPlanner
from ..guard.selection import Choice
from ..guard.swaps import GuardedSwaps
from ..guard.versions import save
from ..guard.wanted import Wanted
from ..model.authors import TURNTREE
from ..model.errors import RefusedError
from ..model.guard_log import Happened, Held
from ..objects.snapshots import compare, entry_at
from ..objects.store import ObjectStore
from ..stages import reach
from ..workspace.folder import Plan, Target
from ..workspace.obstacles import hard_link_warnings
from ..workspace.whole_databases import PARTIAL_FOLDER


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
