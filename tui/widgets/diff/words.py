"""Which words of a changed line differ from the line that it replaces."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, compress, count
from operator import ne

from ..pager.syntax import LONG_LINE

ALIKE = 0.45
"""Below this similarity, lines count as unrelated and their changed words are not marked."""

_WORD = re.compile(r"\w+| {1,4}|.")
_MAX_WORDS = 400
_MAX_ALIGNED = 30
_LEAD_IN = 60


def changed_words(text: str, candidates: Sequence[str]) -> list[tuple[int, int]]:
    """The ranges of `text` that the most similar candidate lacks."""
    score, stretches = max((_compare(text, other) for other in candidates), default=(0, []))
    return stretches if score >= ALIKE else []


def _compare(text: str, other: str) -> tuple[float, list[tuple[int, int]]]:
    words, others = _WORD.findall(text), _WORD.findall(other)
    if max(len(words), len(others)) > _MAX_WORDS:
        start, tail = _shared_ends(text, other)
        return (start + tail) / max(len(text), 1), [(start, len(text) - tail)]
    offsets = [0, *accumulate(map(len, words))]
    stretches: list[tuple[int, int]] = []
    shared = 0
    for tag, first, last, _, _ in SequenceMatcher(None, words, others, False).get_opcodes():
        start, end = offsets[first], offsets[last]
        if tag == "equal":
            shared += _non_spaces(text[start:end])
        elif stretches and text[stretches[-1][1] : start].isspace() and start < end:
            stretches[-1] = stretches[-1][0], end
        elif start < end:
            stretches.append((start, end))
    total = _non_spaces(text) + _non_spaces(other)
    return 2 * shared / total if total else 1, stretches


def _non_spaces(text: str) -> int:
    return len(text) - text.count(" ")


def _shared_ends(text: str, other: str) -> tuple[int, int]:
    start = _shared_start(text, other)
    return start, _shared_start(text[start:][::-1], other[start:][::-1])


def _shared_start(text: str, other: str) -> int:
    return next(compress(count(), map(ne, text, other)), min(len(text), len(other)))


def best_shift(shorter: Sequence[str], longer: Sequence[str]) -> int:
    """The offset in `longer` at which the lines of `shorter` match best."""
    if not shorter or len(longer) > _MAX_ALIGNED:
        return 0
    few, many = ([set(line.split()) for line in run] for run in (shorter, longer))

    def shared(shift: int) -> int:
        return sum(len(one & other) for one, other in zip(few, many[shift:], strict=False))

    return max(range(len(longer) - len(shorter) + 1), key=shared)


def abridge(text: str, other: str | None, ellipsis: str) -> str:
    """A very long line, cut down to the part where it begins to differ from `other`."""
    if len(text) <= LONG_LINE:
        return text
    start, tail = (0, 0) if other is None or other == text else _shared_ends(text, other)
    end = min(len(text) - tail + _LEAD_IN, start + LONG_LINE // 3)
    start = max(start - _LEAD_IN, 0)
    before = f"[{start:,} characters]{ellipsis}" if start else ""
    after = f"{ellipsis}[{len(text) - end:,} more]" if end < len(text) else ""
    return before + text[start:end] + after
