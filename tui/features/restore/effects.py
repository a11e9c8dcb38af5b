"""Counts of what a change does to guarded files, for its preview and its report."""

from collections import Counter
from collections.abc import Sequence

from turntree.core.model.guarded import GuardedAction, GuardedChange, by_folder
from turntree.core.text import one_line, plural, some
from turntree.styles.themes import Ink

from ...widgets.lines import Part

DONE = {
    GuardedAction.LOST: "Could not bring back {}",
    GuardedAction.CREATE: "Brought back {}",
    GuardedAction.OVERWRITE: "Overwrote {}",
    GuardedAction.DELETE: "Deleted {}",
    GuardedAction.KEEP: "Did not restore {}",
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
    ]
    return [(words.format(f"{count:,}"), style) for words, count, style in effects if count]


def guarded_outcome(changes: Sequence[GuardedChange]) -> list[tuple[GuardedAction, str]]:
    """A sentence for each thing that was done, or could not be."""
    sentences = []
    for action, words in DONE.items():
        if found := [each for each in changes if each.action is action]:
            groups = by_folder(found)
            reasons = {one_line(each.reason) for each in groups if each.reason}
            why = f" ({reasons.pop()})" if len(reasons) == 1 and not action.changes else ""
            named = some(dict.fromkeys(each.path for each in groups))
            done = words.format(plural(len(found), "guarded file"))
            sentences.append((action, f"{done}: {named}{why}"))
    return sentences
