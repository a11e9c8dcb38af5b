"""Finding what a step destroyed that git cannot give back."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...agents.hook_events import ToolCall
from ...db.checkpoints import checkpoints_of
from ...db.reader import Reader
from ...engine.checkpoints import Observation
from ...gitstate.store import StateStore
from ...guard.store import GuardStore
from ...model.files import FileChange
from ...model.home import Home
from ...model.records import Checkpoint, Kind
from ...objects.diff import file_changes
from .commands import Commands
from .git_losses import GitAfterStep
from .guarded_losses import guarded_losses
from .recorded_losses import RecordedLosses, may_destroy
from .step import Destroyed, Step


class StepLosses(NamedTuple):
    step: Step
    destroyed: list[Destroyed]
    has_other_changes: bool
    """Whether reverting all of the step would take out more than this."""


class SuspectStep(NamedTuple):
    seen: Observation
    commands: Commands
    changes: list[FileChange]
    at_risk: list[FileChange]


def has_other_losses(seen: Observation) -> bool:
    """Whether the step destroyed anything among the guarded files or in git."""
    events = (
        (event for each in seen.saved_git.found for event in each.events) if seen.saved_git else ()
    )
    guarded = any(not each.rebuildable for each in seen.guarded.losses)
    return guarded or any(each.destructive for each in events)


def suspect(seen: Observation, calls: Iterable[ToolCall]) -> SuspectStep | None:
    """None for a step that cannot have destroyed anything. Call it from a thread."""
    base, commands = seen.attribution.base, Commands(calls)
    changes = file_changes(seen.store, base, seen.snapshot) if base else []
    at_risk = [each for each in changes if may_destroy(each, commands)]
    return (
        SuspectStep(seen, commands, changes, at_risk) if at_risk or has_other_losses(seen) else None
    )


def find_losses(
    home: Home, reader: Reader, checkpoint: Checkpoint, suspected: SuspectStep
) -> StepLosses:
    """Call it from a thread."""
    seen, commands, changes, at_risk = suspected
    turn = checkpoints_of(reader, "run", checkpoint.run) if checkpoint.run else []
    prompts = (
        each for each in turn if (each.kind, each.folder) == (Kind.PROMPT, checkpoint.folder)
    )
    step = Step(checkpoint, next(prompts, None), Path(seen.folder.root), commands)
    git = GitAfterStep(step, StateStore.at(home.git_states(checkpoint.project)))
    found = list(git.losses(changed_files=bool(changes)))
    if checkpoint.losses and (guard := GuardStore.if_present(home.folder_state(checkpoint.folder))):
        with closing(guard):
            found += guarded_losses(step, guard, seen.guarded.previous_mark or 0)
    found += RecordedLosses(step, reader, seen.store, git).among(at_risk)
    names = {each.name for each in found}
    others = any(each.path not in names and (each.new or each.old_path) for each in changes)
    return StepLosses(step, list(dict.fromkeys(found)), others)
