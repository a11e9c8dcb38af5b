"""What a step, a turn or a session did in git."""

from dataclasses import dataclass

from ...db.reader import Reader
from ...engine.git_recording import GitRecorder
from ...gitstate.planning import GitPlan
from ...gitstate.state import Changes, combined, moves_checkout
from ...model.errors import RefusedError, StoreError
from ...model.records import Checkpoint, Kind
from ...model.reports import Extent, Transfer
from ...text import one_line
from ..restore.git import reversal
from .extents import checkpoints_in


@dataclass(frozen=True)
class GitWork:
    changes: Changes
    plan: GitPlan
    """What taking them back comes to."""
    steps: list[Checkpoint]

    @property
    def steps_with_files(self) -> list[Checkpoint]:
        """The files that git wrote go back only together with the HEAD that it wrote them for."""
        in_progress = self.plan.now and self.plan.now.operation
        if in_progress or (moves_checkout(self.changes) and self.plan.checkout_stays):
            return []
        return [each for each in self.steps if each.kind in (Kind.STEP, Kind.TURN)]

    def refusal(self, title: str, included: bool) -> RefusedError | None:
        """For a revert that changes no file, unless it goes on to change git."""
        if self.plan.changes and not included:
            return RefusedError(
                f"Nothing was changed, as there is only git's state to take back in {title}.",
                "Add --git to take that back.",
            )
        if self.changes and not self.plan.changes:
            hint = one_line(" ".join(self.plan.left)) or "git is already as it was before it."
            return RefusedError(f"There is nothing to revert in {title}.", hint)
        return None


def git_work(
    reader: Reader, recorder: GitRecorder, request: Transfer, extent: Extent
) -> GitWork | None:
    """None if git is no part of the request. Call it from a thread, after a look."""
    is_partial = set(request.paths) - {"."} or request.hunks or request.ticked or request.shown
    if request.kind != "revert" or is_partial or extent is Extent.FORK:
        if request.git:
            raise RefusedError(
                "--git goes only with the revert of a whole step, turn, session or range."
            )
        return None
    store, steps = recorder.store, checkpoints_in(reader, recorder.folder, request, extent)
    everyones = extent in (Extent.STEP, Extent.RANGE)
    if extent is Extent.TURN:
        steps = [each for each in steps if each.kind is not Kind.PROMPT]
    try:
        stored = [
            store.load_changes(id) for each in steps for id in (each.git_changes or "").split()
        ]
        done = combined(own if everyones else by_agents for by_agents, own in stored)
        is_known = any(each.git_state for each in steps) or bool(done)
        return GitWork(done, reversal(recorder, done), steps) if is_known else None
    except StoreError:
        if request.git:
            raise
        return None  # damage here must not stop the files being reverted
