"""git's part of a restore, a revert or an undo: what it would change, and how to say so."""

import logging
import os
from dataclasses import dataclass

from msgspec.structs import replace

from ...engine.git_recording import GitRecorder
from ...gitstate.applying import check_unlocked
from ...gitstate.commits import Commits
from ...gitstate.planning import GitPlan, Planner
from ...gitstate.program import Git, GitError
from ...gitstate.state import REPOSITORY, Changes, State
from ...gitstate.wording import describe, place, position_after
from ...model.errors import RefusedError, StoreError
from ...model.git import GitComparison, GitPosition
from ...model.records import Checkpoint, short
from ...model.reports import Restoration
from ...text import some
from .commits import check_reversal
from .intent import Intent

NOWHERE = GitPosition(None, None)
WITHOUT = "Go ahead without --git."


@dataclass(frozen=True)
class GitPart:
    recorder: GitRecorder
    comparison: GitComparison | None
    plan: GitPlan | None = None
    """Set if git is included and there is something to change."""
    warnings: tuple[str, ...] = ()

    def added_to(self, preview: Restoration) -> Restoration:
        git, warnings = self.comparison, (*preview.warnings, *self.warnings)
        if git and git.moved and not git.included:
            warnings = git.moved, *warnings
        return replace(preview, git=git, warnings=warnings)


def git_part(recorder: GitRecorder, intent: Intent, dry_run: bool) -> GitPart:
    """Call it from a thread, after a look."""
    recorder = recorder.of_repository() if intent.reverses_commit else recorder
    included = intent.git or bool(intent.reverses and intent.reverses.git_changes)
    try:
        if included and recorder.problem:
            raise RefusedError(f"Nothing was changed, as {recorder.problem}")
        then, plan = _plan(recorder, intent)
    except (StoreError, GitError) as error:
        if included:
            raise
        logging.warning("git is left out of the preview: %s", error)
        then, plan = None, None  # damage here must not stop the files being restored
    if intent.git and plan is None:
        raise _refusal(recorder, intent.target)
    warnings = []
    if plan and intent.reverses_commit and intent.reverses and (id := intent.reverses.git_changes):
        done = recorder.store.load_changes(id)[0]
        warnings = check_reversal(recorder.location.root, intent.kind, done, plan)
    if included and plan and not dry_run:
        check_unlocked(recorder.location.root, plan.changes)
    if plan and plan.changes.get(REPOSITORY, (None, None))[1] and (purged := recorder.purged):
        plan.left.append(f"Any commit of {some(purged)} lacks that file, as it was purged.")
    comparison = _compare(recorder, intent, then, plan, included)
    to_apply = plan if included and plan and plan.changes else None
    return GitPart(recorder, comparison, to_apply, tuple(warnings))


def reversal(recorder: GitRecorder, done: Changes) -> GitPlan:
    return _planner(recorder).take_back(done)


def _planner(recorder: GitRecorder) -> Planner:
    return Planner(recorder.location.root, recorder.store, recorder.state)


def _plan(recorder: GitRecorder, intent: Intent) -> tuple[State | None, GitPlan | None]:
    """The target's state, and the plan that including git would carry out."""
    store, target = recorder.store, intent.target
    if intent.is_merge:
        can_plan = intent.git_work is not None and not recorder.problem
        return None, reversal(recorder, intent.git_work or {}) if can_plan else None
    then = store.load(target.git_state) if target.git_state else None
    if intent.reverses and (id := intent.reverses.git_changes):
        done, whole = store.load_changes(id)[0], then if intent.reverses.paths is None else None
        return then, _planner(recorder).take_back(done, own=True, whole=whole)
    is_whole = intent.kind == "restore" and intent.moves_head and intent.files
    if then and is_whole and target.folder == recorder.folder and not recorder.problem:
        return then, _planner(recorder).restore(then)
    return then, None


def _refusal(recorder: GitRecorder, target: Checkpoint) -> RefusedError:
    name = f"Checkpoint {short(target.id)}"
    if target.git_state and target.folder != recorder.folder:
        return RefusedError(
            f"{name} has the git state of another folder.", "Restore it there, or leave out --git."
        )
    if recorder.state is None and not (target.git_state or target.git_head):
        return RefusedError("This folder is not the top of a git repository.", WITHOUT)
    return RefusedError(f"{name} has no saved state of git.", WITHOUT)


def _compare(
    recorder: GitRecorder, intent: Intent, then: State | None, plan: GitPlan | None, included: bool
) -> GitComparison | None:
    store, state, target = recorder.store, recorder.state, intent.target
    now = state.position if state else NOWHERE
    was = then.position if then else GitPosition(target.git_head, target.git_branch)
    if intent.is_merge:
        was = position_after(plan, store) if plan else now
    if state is None and was == NOWHERE:
        return None
    known, root = then or state, recorder.location.root
    commits = Commits(store.readable(known, root) if known else Git.of_user(root, os.environ))
    # A checkpoint from an earlier release knows the commit, but not the branch.
    differs = was != now if then or intent.is_merge else was.head not in (None, now.head)
    moved = None
    if differs and not (intent.is_merge or (intent.reverses and included)):
        before = place(was, commits) if then else commits.quoted(was.head or "")
        moved = f"git's HEAD has moved from {before} to {place(now, commits)}."
        moved = moved if state else f".git is gone. It was on {before}."
    is_offered = plan is not None and then is not None and not intent.reverses
    return GitComparison(
        then=was,
        now=now,
        moved=moved,
        changes=tuple(describe(plan, store, commits)) if plan else (),
        left=tuple(plan.left) if plan else (),
        included=included,
        on_another_branch=is_offered and state is not None and was.branch != now.branch,
    )
