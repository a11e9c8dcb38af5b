"""Words for turntree's own operations, and for changes made outside the agent.

All words are escaped and on one line.
"""

import re
from collections.abc import Callable, Sequence

from ..text import clip, one_line, some
from .authors import GIT, OUTSIDE
from .records import Change, Checkpoint, Kind, short

LONGEST_QUOTE = 60
PAST_TENSE = {
    "Restore": "Restored",
    "Roll": "Rolled",
    "Revert": "Reverted",
    "Pick": "Picked",
    "Reject": "Rejected",
    "Commit": "Committed",
    "Undo:": "Undid:",
    "Redo:": "Redid:",
}
_RESTORE = re.compile(
    r"(?:Restore (?:the (?P<part>files|conversation) of |(?P<paths>.+) from )?|Roll back to )"
    r"(?P<id>[0-9a-f]{8})"
)
_ID_BEFORE_QUOTE = re.compile(r'\b(step|turn|checkpoint|session|fork) [0-9a-f]{8} (?=")')


def place_words(checkpoint: Checkpoint, prompt: str) -> str:
    """Such as `before "Add a login"`. `prompt` is that of the checkpoint's turn, if it has one."""
    if checkpoint.name:
        return _quoted(checkpoint.name)
    match checkpoint.kind:
        case Kind.PROMPT:
            return f"before {_quoted(checkpoint.label)}"
        case Kind.TURN:
            return f"the end of {_quoted(checkpoint.label)}"
        case Kind.STEP if prompt:
            return f"{_quoted(prompt)}, after {clip(checkpoint.label, LONGEST_QUOTE)}"
    label = _ID_BEFORE_QUOTE.sub(r"\1 ", checkpoint.label)
    return _quoted(label) if label else f"checkpoint {short(checkpoint.id)}"


def operation_words(summary: str, place_of: Callable[[str], str | None]) -> str:
    """An operation's summary in the past tense. `place_of` has the words for a short id."""
    verb, _, rest = summary_words(summary, place_of).partition(" ")
    return f"{PAST_TENSE.get(verb, verb)} {rest}".strip()


def summary_words(summary: str, place_of: Callable[[str], str | None]) -> str:
    """An operation's summary, with words in place of its ids."""
    summary = one_line(summary)
    if summary.startswith(("Undo: ", "Redo: ")):
        original = summary_words(summary[6:], place_of)
        return f"{summary[:6]}{original[:1].lower()}{original[1:]}"
    if (found := _RESTORE.fullmatch(summary)) and (place := place_of(found["id"])):
        if summary.startswith("Roll"):
            return f"Roll back to {place}"
        what = found["part"] or found["paths"]
        return f"Restore {what} to {place}" if what else f"Restore to {place}"
    return _ID_BEFORE_QUOTE.sub(r"\1 ", summary, count=1)


def outside_words(changes: Sequence[Change]) -> str:
    """Whose changes these are, and to which files. Such as `Your edits: a.py, b.py`."""
    authors = {None if each.uncertain else each.author for each in changes}
    if authors == {OUTSIDE}:
        whose = "Your edits"
    elif authors == {GIT}:
        whose = "From git"
    elif authors == {OUTSIDE, GIT}:
        whose = "Your edits, and git's"
    else:
        whose = "Outside the turn"
    return f"{whose}: {some(each.path for each in changes)}" if changes else whose


def _quoted(text: str) -> str:
    return f'"{clip(text[: LONGEST_QUOTE * 4], LONGEST_QUOTE)}"'
