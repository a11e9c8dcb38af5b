"""Counts of what a change does to guarded files, for its preview and its report."""

from collections import Counter
from collections.abc import Sequence

from turntree.core.model.guarded import GuardedAction, GuardedChange
from turntree.core.model.guarded_groups import GuardedGroup, by_folder
from turntree.core.text import one_line, some
from turntree.styles.themes import Ink

from ...widgets.diff.guarded import counted_paths
from ...widgets.lines import Part

DONE = {
    GuardedAction.CREATE: "Brought back",
    GuardedAction.OVERWRITE: "Overwrote",
    GuardedAction.DELETE: "Deleted",
    GuardedAction.KEEP: "Did not restore",
    GuardedAction.LOST: "Could not bring back",
    GuardedAction.REBUILD: "Left to rebuild",
}


def guarded_effects(
    changes: Sequence[GuardedChange], ticked: int, left_out: int, ink: Ink
) -> list[Part]:
    """What going ahead would do, with the files that are ticked now."""
    counts = Counter(each.action for each in changes)
    effects = [
        ("brings back {} guarded", counts[GuardedAction.CREATE] - left_out, ink.added),
        ("overwrites {} guarded", counts[GuardedAction.OVERWRITE] + ticked, ink.warning),
        ("deletes {} guarded", counts[GuardedAction.DELETE], ink.error),
        ("leaves {} guarded", counts[GuardedAction.KEEP] - ticked + left_out, ink.warning),
        ("{} cannot come back", counts[GuardedAction.LOST], ink.error),
        ("{} to rebuild", counts[GuardedAction.REBUILD], ink.muted),
    ]
    return [(words.format(f"{count:,}"), style) for words, count, style in effects if count]


def guarded_outcome(changes: Sequence[GuardedChange]) -> list[tuple[GuardedAction, str]]:
    """A sentence for each thing that was done, or could not be."""
    sentences = []
    for action, done in DONE.items():
        if found := [each for each in changes if each.action is action]:
            count = counted_paths([each.path for each in found])
            sentences.append((action, f"{done} {count}: {_named(by_folder(found))}"))
    return sentences


def _named(groups: Sequence[GuardedGroup]) -> str:
    by_reason: dict[str | None, list[str]] = {}
    for group in groups:
        by_reason.setdefault(group.reason, []).append(group.path)
    return "; ".join(
        some(paths) + (f" ({one_line(reason)})" if reason else "")
        for reason, paths in by_reason.items()
    )
