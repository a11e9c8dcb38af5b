"""All that differs between two points, including what their snapshots do not show."""

import os
from contextlib import closing
from typing import NamedTuple

from ...db.checkpoints import files_of, history, latest_seq, with_losses_or_git_events
from ...guard.losses import summarise
from ...guard.store import GuardStore
from ...model.authors import TURNTREE
from ...model.files import FileChange
from ...model.git import GitEvent
from ...model.guard_log import Happened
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
    # A restore need not take back guarded files or git, so time counts here, and not ancestry.
    reader, folder = access.reader, access.folder
    in_one_folder = start.folder == (folder.id if now and folder else end.folder)
    first, last = sorted((start.seq, end.seq))
    reports: list[Checkpoint | WorkingFiles] = []
    if in_one_folder:
        span = (start.seq, latest_seq(reader)) if now else (first, last)
        reports += with_losses_or_git_events(reader, start.folder, *span)
    else:
        reports += [*history(reader, start, end), *history(reader, end, start)]
    reports += [now] if now else []
    losses = [loss for each in reports for loss in each.losses]
    if in_one_folder and (logged := _logged(access, start, None if now else end)) is not None:
        others = [each for each in losses if each.rebuildable or os.path.isabs(each.path)]
        losses = [*logged, *others]
    if now:
        losses = [x for x in losses if not (x.rebuildable and os.path.exists(access.root / x.path))]
    git_is_as_it_was = not now and start.git_state and start.git_state == end.git_state
    events = [] if git_is_as_it_was else [event for each in reports for event in each.git_events]
    return Differences(changes_between(access.store, before, after), losses, events)


def _logged(access: Access, start: Checkpoint, end: Checkpoint | None) -> tuple[Loss, ...] | None:
    """What anyone destroyed in the folder, and no restore brought back. None if it is unknown."""
    if not (store := GuardStore.if_present(access.home.folder_state(start.folder))):
        return None
    with closing(store):
        marks = [start.guard_mark, end.guard_mark if end else store.database.marks()[1]]
        if not all(map(store.knows, marks)):
            return None
        first, last = sorted(mark or 0 for mark in marks)
        entries = [each for each in store.entries(first, last) if not os.path.isabs(each.path)]
    latest = {each.path: each for each in entries}.values()
    back = {e.path for e in latest if e.author == TURNTREE and e.happened is not Happened.DELETED}
    return summarise([each for each in entries if each.path not in back], ())
