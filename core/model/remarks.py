"""Words for what a checkpoint's diff cannot show: destroyed guarded files, and events in git.

All words are escaped and on one line.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ..text import byte_size, legible_name, one_line, plural, shorten
from .git import GitEvent
from .guarded import Harm, Loss
from .records import Checkpoint


class Severity(IntEnum):
    NOTE = auto()
    """An ordinary event in git, such as a commit."""
    REBUILDABLE = auto()
    DESTRUCTIVE = auto()
    """Something was destroyed, and can be restored."""
    LOST = auto()


class Remark(NamedTuple):
    words: str
    """Such as `deleted data/ (120 files, 3.2 MB), can be restored`."""
    brief: str
    """For a narrow row. Such as `deleted data/`."""
    severity: Severity


def loss_remark(loss: Loss) -> Remark:
    what = f"{'deleted' if loss.harm is Harm.DELETED else 'overwrote'} {legible_name(loss.path)}"
    if loss.rebuildable:
        words = f"{what} (rebuildable, not saved)"
        return Remark(words, f"{what} (not saved)", Severity.REBUILDABLE)
    is_many = loss.files > 1 or (loss.files and loss.path.endswith("/"))
    amounts = [plural(loss.files, "file")] if is_many else []
    amounts += [byte_size(loss.size)] if loss.size else []
    sized = f"{what} ({', '.join(amounts)})" if amounts else what
    if loss.lost is None:
        return Remark(f"{sized}, can be restored", what, Severity.DESTRUCTIVE)
    words = f"{sized}, cannot be restored: {one_line(loss.lost)}"
    return Remark(words, f"{what} (lost)", Severity.LOST)


def git_remark(event: GitEvent) -> Remark:
    words = one_line(event.words)
    return Remark(words, words, Severity.DESTRUCTIVE if event.destructive else Severity.NOTE)


def remarks(losses: Iterable[Loss], git_events: Iterable[GitEvent]) -> list[Remark]:
    """The most severe first, and otherwise in the order given."""
    every = [*map(loss_remark, losses), *map(git_remark, git_events)]
    return sorted(dict.fromkeys(every), key=lambda remark: -remark.severity)


def remarks_on(*checkpoints: Checkpoint) -> list[Remark]:
    """The remarks on one checkpoint, or on several, such as a turn's."""
    return remarks(
        (loss for each in checkpoints for loss in each.losses),
        (event for each in checkpoints for event in each.git_events),
    )


def in_one_row(found: Sequence[Remark], width: int) -> str:
    """As much as fits in `width` characters. What is left out is counted."""
    if len(whole := "; ".join(remark.words for remark in found)) <= width:
        return whole
    for shown in range(min(len(found), width), 0, -1):
        row = "; ".join(remark.brief for remark in found[:shown]) + _more(len(found) - shown)
        if len(row) <= width:
            return row
    # Shorten the path, and never the words that say it cannot come back.
    first, more = found[0], _more(len(found) - 1)
    unsaved = first.severity in (Severity.LOST, Severity.REBUILDABLE)
    cut = first.brief.rindex(" (") if unsaved else len(first.brief)
    ending = first.brief[cut:] + more
    return shorten(shorten(first.brief[:cut], max(width - len(ending), 1)) + ending, max(width, 1))


def _more(count: int) -> str:
    return f" +{count:,} more" if count else ""
