"""All that differs between two points, including what their snapshots do not show."""

from contextlib import closing
from typing import NamedTuple

from ...db.checkpoints import files_of, history
from ...guard.losses import summarise
from ...guard.store import GuardStore
from ...model.authors import OUTSIDE
from ...model.files import FileChange
from ...model.git import GitEvent
from ...model.guarded import Loss
from ...model.records import Checkpoint
from ...model.reports import OnProgress, WorkingFiles
from ...workspace.ignored_files import changes_between
from ..access import Access
from ..record.requests import ReadWorkingFiles


class Differences(NamedTuple):
    files: list[FileChange]
    losses: list[Loss]
    git_events: list[GitEvent]


def differences(
    access: Access, old: str, new: str | None, progress: OnProgress | None = None
) -> Differences:
    """From one checkpoint to another, in either order, or to the folder as it is now."""
    start = access.find(old)
    before = files_of(start)
    if new is None:
        now = access.call(ReadWorkingFiles(), progress)
        end, after = access.current() or start, now.snapshot
    else:
        now, end = None, access.find(new)
        after = files_of(end)
    steps = [*history(access.reader, start, end), *history(access.reader, end, start)]
    reports: list[Checkpoint | WorkingFiles] = [*steps, now] if now else [*steps]
    losses = [loss for each in reports for loss in each.losses]
    losses += _losses_from_outside(access, start, end, until_now=new is None)
    events = [event for each in reports for event in each.git_events]
    return Differences(changes_between(access.store, before, after), losses, events)


def _losses_from_outside(
    access: Access, start: Checkpoint, end: Checkpoint, until_now: bool
) -> tuple[Loss, ...]:
    """A checkpoint lists only what agents destroyed."""
    if start.folder != end.folder or start.guard_mark is None or end.guard_mark is None:
        return ()
    if not (store := GuardStore.if_present(access.home.folder_state(end.folder))):
        return ()
    marks = [start.guard_mark] if until_now else sorted((start.guard_mark, end.guard_mark))
    with closing(store):
        entries = store.entries(marks[0], None if until_now else marks[1])
    return summarise([each for each in entries if each.author == OUTSIDE], ())
