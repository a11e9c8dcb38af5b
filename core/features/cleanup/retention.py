"""Which checkpoints thinning may remove."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal

from ...db.cleanup import unprotected_checkpoints
from ...db.reader import Reader
from ...model.config import Storage
from ...model.records import Change, Checkpoint, Kind

STEPS = (Kind.STEP, Kind.TIMER)
THINNED = "Earlier checkpoints of this session were thinned."


def days_ago(days: float) -> str:
    return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="milliseconds")


def unprotected(
    reader: Reader, settings: Storage, owner: Literal["project", "session"], id: str
) -> list[Checkpoint]:
    """The oldest first."""
    return unprotected_checkpoints(reader, days_ago(settings.safety_days), owner, id)


def still_unprotected(
    reader: Reader, settings: Storage, chosen: Iterable[Checkpoint]
) -> list[Checkpoint]:
    ids = [checkpoint.id for checkpoint in chosen]
    return unprotected_checkpoints(reader, days_ago(settings.safety_days), "ids", ids)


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
    """Half a turn is of little use, so the rest goes too, unless it is the latest turn."""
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
