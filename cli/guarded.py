"""The guarded files' part of a preview and of an outcome."""

from collections.abc import Callable, Iterator, Sequence

import click

from turntree.core.model.guarded import GuardedAction, GuardedChange
from turntree.core.model.guarded_groups import MADE_LATER, ONLY_BY_NAME, by_folder
from turntree.core.text import legible_name, one_line, plural, some

from .common import Function
from .output import abridged, paint

VERBS = {
    GuardedAction.CREATE: ("create", "green"),
    GuardedAction.OVERWRITE: ("write ", "yellow"),
    GuardedAction.DELETE: ("delete", "red"),
    GuardedAction.KEEP: ("keep  ", "cyan"),
    GuardedAction.LOST: ("lost  ", "red"),
    GuardedAction.REBUILD: ("gone  ", "cyan"),
}
HOW_TO_TAKE = "--guarded, or naming a path, takes"


def guarded_option(words: str) -> Callable[[Function], Function]:
    return click.option("--guarded", is_flag=True, help=words)


def describe_guarded(changes: Sequence[GuardedChange]) -> Iterator[str]:
    if not changes:
        return
    yield "Guarded files:"
    groups = by_folder(changes)
    for action, verb in VERBS.items():
        yield from abridged(
            [
                f"  {paint(*verb)} {legible_name(each.path)}"
                + (f" ({plural(len(each.files), 'file')})" if len(each.files) > 1 else "")
                + (paint(f"  {one_line(each.reason)}", dim=True) if each.reason else "")
                for each in groups
                if each.action is action
            ]
        )
    if offered := sum(map(_is_taken_by_flag, changes)):
        yield f"  {HOW_TO_TAKE} back the {plural(offered, 'kept file')} too."


def _is_taken_by_flag(change: GuardedChange) -> bool:
    return change.can_take and change.reason not in ONLY_BY_NAME


def count_changed(changes: Sequence[GuardedChange]) -> int:
    return sum(each.action.changes for each in changes)


def shortfall(changes: Sequence[GuardedChange]) -> Iterator[str]:
    """What is not as it was, which must not be left to the preview alone to say."""
    if lost := sum(each.action is GuardedAction.LOST for each in changes):
        yield paint(f"{plural(lost, 'path')} could not be brought back.", "red")
    if gone := [each.path for each in changes if each.action is GuardedAction.REBUILD]:
        yield f"Install or build again: {some(gone)}."
    if kept := [e for e in changes if e.action is GuardedAction.KEEP and e.reason != MADE_LATER]:
        how = f" {HOW_TO_TAKE} that back." * any(map(_is_taken_by_flag, kept))
        yield paint(f"Left as it is: {plural(len(kept), 'guarded file')}.{how}", "yellow")
