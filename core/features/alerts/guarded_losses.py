"""The guarded files that a step destroyed, without those that it only wrote as usual."""

from collections.abc import Iterator

from ...guard.losses import losses_among
from ...guard.repositories import repository_of
from ...guard.store import GuardStore
from ...model.guard_log import Happened, LogEntry
from ...model.guarded import Loss
from .step import Destroyed, Step, Verb, is_disposable

_SIDE_FILES = ("-wal", "-journal")


def guarded_losses(step: Step, store: GuardStore, after: int) -> Iterator[Destroyed]:
    """`after` is the guard's mark at the checkpoint before."""
    checkpoint = step.checkpoint
    losses = [each for each in checkpoint.losses if not each.rebuildable]
    log = store.entries(after, checkpoint.guard_mark)
    own = [each for each in log if each.author == checkpoint.session]
    for entry in losses_among(own):
        assert entry.before
        path = entry.path
        if not (entry.before.size and any(_covers(each, path) for each in losses)):
            continue
        if is_disposable(path) or path.endswith(_SIDE_FILES):
            continue
        if step.commands.may_be_users(path, entry.uncertain) or not (
            verb := _verb(step, store, entry)
        ):
            continue
        earlier = store.entries(0, entry.number - 1, path)
        if not _is_agents_own(earlier, checkpoint.session):
            flags = () if verb is Verb.DELETED and not entry.uncertain else ("--guarded",)
            start = step.turn_start.guard_mark if step.turn_start else None
            predates = start is not None and all(each.number <= start for each in earlier)
            yield Destroyed(verb, repository_of(path) or path, flags, entry.before.lost, predates)
    for loss in losses:  # such as `.hg`, which the guard does not hold
        if loss.lost and not any(_covers(loss, each.path) for each in log):
            yield Destroyed(Verb.DELETED, loss.path, lost=loss.lost)


def _covers(loss: Loss, path: str) -> bool:
    return loss.path in (path, "./") or (loss.path.endswith("/") and path.startswith(loss.path))


def _verb(step: Step, store: GuardStore, entry: LogEntry) -> Verb | None:
    assert entry.before
    path = entry.path
    if entry.happened is Happened.DELETED:
        return None if step.commands.only_moves else Verb.DELETED
    if path.endswith(".log"):
        return None
    if (now := store.version_at(path, entry.number)) and not now.size:
        return Verb.EMPTIED
    drops_data = entry.before.database and step.commands.drops_data
    shrank = now is not None and now.size <= entry.before.size // 2
    is_named = step.commands.names(path) or step.commands.writes_whole(path)
    if drops_data or step.commands.writes_over(path) or (shrank and is_named):
        return Verb.OVERWROTE
    return None


def _is_agents_own(earlier: list[LogEntry], session: str) -> bool:
    """Whether the session made the file, and nobody else has written to it since."""
    for entry in reversed(earlier):
        if entry.author != session:
            return False
        if entry.happened is Happened.CREATED:
            return True
    return False
