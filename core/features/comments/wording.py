"""The prompt that gives comments to an agent."""

import re
from collections.abc import Callable, Sequence

from ...text import legible, legible_name, plural, shorten
from .reading import Placed

QUOTED_LINES = (60, 12, 3, 0)
"""How much of each comment's code to quote: the first with which the prompt fits."""
LONGEST_LINE = 400


def compose(
    comments: Sequence[Placed], root: str | None, fits: Callable[[str], bool] = bool
) -> str:
    """`root` is for an agent that works in another folder."""
    where = f" Paths are from {legible_name(root)}." if root else ""
    these = f"these {len(comments)} review comments" if comments[1:] else "this review comment"
    for most in QUOTED_LINES:
        parts = (_about(number, each, most) for number, each in enumerate(comments, 1))
        if fits(prompt := "\n\n".join([f"Address {these}.{where}", *parts])):
            break
    return prompt


def _about(number: int, comment: Placed, most: int) -> str:
    stored, place, _ = comment
    first, last = place.numbers if place.entry else (None, None)
    lines = "" if first is None else f":{first}" if first == last else f":{first}-{last}"
    code, note = stored.quote.split("\n") if stored.quote else [], ""
    if place.entry is None:
        note = " (the file has been deleted)"
    elif stored.on_removed or place.gone:
        note = " (on lines that were removed here)"
    elif place.at:
        code = [place.lines[at].decode(errors="replace") for at in place.at]
    if stored.private or (place.entry and place.entry.private):
        code, note = [], f"{note} (a private file, so it is not quoted)"
    heading = f"{number}. {legible_name(place.path)}{lines}{note}"
    return "\n".join([heading, *_fenced(code, most), stored.text])


def _fenced(code: list[str], most: int) -> list[str]:
    if not (code and most):
        return []
    shown = [shorten(legible(line.rstrip("\r\n")), LONGEST_LINE) for line in code[:most]]
    longest = max(map(len, re.findall("`+", "\n".join(shown))), default=0)
    fence, cut = "`" * max(3, longest + 1), len(code) - most
    return [fence, *shown, fence, *[f"(and {plural(cut, 'more line')})"] * (cut > 0)]
