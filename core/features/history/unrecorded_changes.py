"""What happened between two points that their snapshots do not show."""

from contextlib import closing
from typing import NamedTuple

from ...db.checkpoints import history
from ...guard.losses import summarise
from ...guard.store import GuardStore
from ...model.authors import OUTSIDE, TURNTREE
from ...model.git import GitEvent
from ...model.guarded import Loss
from ...model.records import Checkpoint
from ..access import Access


class UnrecordedChanges(NamedTuple):
    losses: list[Loss]
    git_events: list[GitEvent]


def unrecorded_changes(access: Access, old: str, new: str | None) -> UnrecordedChanges:
    """Without `new`, up to the latest look at the folder. The two may be in either order."""
    start = access.find(old)
    if not (end := access.current() if new is None else access.find(new)):
        return UnrecordedChanges([], [])
    steps = [*history(access.reader, start, end), *history(access.reader, end, start)]
    losses = [loss for each in steps for loss in each.losses]
    losses += _losses_without_a_row(access, start, end, until_now=new is None)
    return UnrecordedChanges(losses, [event for each in steps for event in each.git_events])


def _losses_without_a_row(
    access: Access, start: Checkpoint, end: Checkpoint, until_now: bool
) -> tuple[Loss, ...]:
    """Checkpoints list only what agents destroyed, and only once their step has ended."""
    if start.folder != end.folder or start.guard_mark is None or end.guard_mark is None:
        return ()
    if not (store := GuardStore.if_present(access.home.folder_state(end.folder))):
        return ()
    first, last = sorted((start.guard_mark, end.guard_mark))
    with closing(store):
        entries = store.entries(start.guard_mark) if until_now else store.entries(first, last)
    wanted = (
        each
        for each in entries
        if each.author == OUTSIDE or (each.number > last and each.author != TURNTREE)
    )
    return summarise(list(wanted), ())
