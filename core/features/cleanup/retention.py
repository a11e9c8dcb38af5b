"""Which checkpoints thinning may remove, and which it removes last."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from ...db.checkpoints import checkpoints_of
from ...db.cleanup import latest_editing_runs, unprotected_checkpoints
from ...db.reader import Reader
from ...guard.retention import AS_LARGE, REPEATED
from ...model.config import Storage
from ...model.records import Change, Checkpoint, Kind
from .damage import Damage, LossCounter, find_damage

STEPS = (Kind.STEP, Kind.TIMER)
THINNED = "Earlier checkpoints of this session were thinned."
LATEST_TURNS = 3
HARM_KEPT = 3


def days_ago(days: float) -> str:
    return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="milliseconds")


def unprotected(
    reader: Reader,
    settings: Storage,
    owner: Literal["project", "session"],
    id: str,
    spare_harm: bool = True,
) -> list[Checkpoint]:
    """The checkpoints of a project or session that may be thinned, oldest first."""
    return unprotected_checkpoints(reader, days_ago(settings.safety_days), owner, id, spare_harm)


def still_unprotected(
    reader: Reader, settings: Storage, chosen: Iterable[Checkpoint], spare_harm: bool = True
) -> list[Checkpoint]:
    ids = [checkpoint.id for checkpoint in chosen]
    return unprotected_checkpoints(reader, days_ago(settings.safety_days), "ids", ids, spare_harm)


def foldable(reader: Reader, candidates: list[Checkpoint]) -> list[Checkpoint]:
    """The steps that the next checkpoint of their turn can absorb, keeping every author.

    Any subset of them can be folded.
    """
    ahead: dict[str, dict[str, str]] = {}
    found = []
    for step in reversed(candidates):
        if step.kind not in STEPS:
            continue
        children = reader.all(Checkpoint, parent=step.id)
        if len(children) != 1 or not _carries_on(step, children[0]):
            continue
        later = ahead.pop(children[0].id, None) or _authors(reader, children[0])
        own = _authors(reader, step)
        if all(later.get(path, author) == author for path, author in own.items()):
            later.update(own)
            ahead[step.id] = later
            found.append(step)
    return found[::-1]


def with_rest_of_turn(chosen: list[Checkpoint], candidates: list[Checkpoint]) -> list[Checkpoint]:
    """Add the rest of each chosen turn, except the latest: half a turn is of little use."""
    ids = {checkpoint.id for checkpoint in chosen}
    runs = {checkpoint.run for checkpoint in chosen} - {None, *(c.run for c in candidates[-1:])}
    return [each for each in candidates if each.id in ids or each.run in runs]


def _carries_on(step: Checkpoint, child: Checkpoint) -> bool:
    marked = child.pinned or child.name
    return (
        (child.kind is Kind.TURN or (child.kind in STEPS and not marked))
        and (child.session, child.run, child.folder) == (step.session, step.run, step.folder)
        and child.base == step.snapshot
    )


def _authors(reader: Reader, checkpoint: Checkpoint) -> dict[str, str]:
    changes = reader.all(Change, checkpoint=checkpoint.id)
    return {change.path: change.author for change in changes}


class Priorities(NamedTuple):
    log: list[Checkpoint]
    """All of the project's checkpoints, oldest first."""
    expendable: list[Checkpoint]
    """The checkpoints that may be thinned, oldest first."""
    latest_turns: list[Checkpoint]
    """The checkpoints of each folder's latest turns, newest first."""
    around_damage: list[Checkpoint]
    """The checkpoints just before and after recent damage, newest first."""


def prioritise(
    reader: Reader, meter: LossCounter, settings: Storage, project: str, spare_harm: bool = True
) -> Priorities:
    # Read these first, so that none of them is the parent of damage recorded meanwhile.
    free = unprotected(reader, settings, "project", project, spare_harm)
    log = checkpoints_of(reader, "project", project)
    since = days_ago(settings.safety_days)
    kept: set[str] = set()
    runs = latest_editing_runs(reader, project) | _open_runs(log)
    guarded: list[Damage] = []
    others: list[Damage] = []
    for damage in find_damage(reader, meter, project, log, since).values():
        kept.add(damage[0].checkpoint.id)  # for `revert`
        one_off = list(_not_repeated(damage))
        overall = _larger_than_all_later(one_off)
        to_user = _larger_than_all_later((each, each.lost_by_user) for each in damage)
        guarded += [*overall[:2], *overall[-2:], *to_user[:1], *to_user[-1:]]
        others += [each for each, _ in one_off]
    kept |= {each.before.id for each in guarded}
    runs |= {each.checkpoint.run for each in guarded if each.checkpoint.kind is not Kind.PROMPT}
    kept |= {each.id for each in log if each.kind is Kind.PROMPT and each.run and each.run in runs}
    others.sort(key=lambda each: -each.checkpoint.seq)
    return Priorities(
        log=log,
        expendable=[each for each in free if each.id not in kept],
        latest_turns=list(_latest_turns(log)),
        around_damage=[side for each in others for side in (each.before, each.checkpoint)],
    )


def around_worst_harm(log: list[Checkpoint]) -> list[Checkpoint]:
    """The steps that are the last to go at a session's limit, and the checkpoints before them.

    They first destroyed the most guarded bytes, or were the latest to destroy those or git's state.
    """
    seen: set[str] = set()
    sized = []
    for each in log:
        if own := [loss for loss in each.losses if not (loss.lost or loss.rebuildable)]:
            sized.append((sum(loss.size for loss in own if loss.path not in seen), each))
            seen.update(loss.path for loss in own)
    in_git = [each for each in log if any(event.destructive for event in each.git_events)]
    largest = sorted(sized, key=lambda each: each[0])[-HARM_KEPT:]
    steps = [each for _, each in (*largest, *sized[-1:])] + in_git[-HARM_KEPT:]
    ids = {id for each in steps for id in (each.id, each.parent)}
    return [each for each in log if each.id in ids]


def _not_repeated(damage: list[Damage]) -> Iterator[tuple[Damage, int]]:
    """Yield each damage with the bytes lost from paths that were not overwritten again later."""
    later: dict[str, int] = {}
    for each in damage:
        if size := sum(n for path, n in each.lost.items() if later.get(path, 0) < n * REPEATED):
            yield each, size
        later |= {path: max(n, later.get(path, 0)) for path, n in each.lost.items()}


def _larger_than_all_later(sized: Iterable[tuple[Damage, int]]) -> list[Damage]:
    """The damage that is larger than all later damage, from the latest to the largest."""
    found, largest = [], 0
    for damage, size in sized:
        if size * AS_LARGE > largest:
            found.append(damage)
            largest = size
    return found


def _open_runs(log: list[Checkpoint]) -> set[str | None]:
    latest = {each.folder: each for each in log if each.run}
    return {each.run for each in latest.values() if each.kind is not Kind.TURN}


def _latest_turns(log: list[Checkpoint]) -> Iterator[Checkpoint]:
    runs: dict[str, set[str]] = {each.folder: set() for each in log}
    for each in reversed(log):
        if each.run and len(runs[each.folder]) < LATEST_TURNS:
            runs[each.folder].add(each.run)
        if each.run in runs[each.folder]:
            yield each
