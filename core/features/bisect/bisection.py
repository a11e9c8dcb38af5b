"""Which of a line of checkpoints to try next, to find where a command starts to fail."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from ...model.records import Checkpoint
from ..scratch.commands import Verdict


def distinct(line: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The checkpoints that have files, and other files than the one before."""
    with_files = (checkpoint for checkpoint in line if checkpoint.snapshot)
    return [next(same) for _, same in groupby(with_files, lambda each: each.snapshot)]


def suspects(count: int, verdicts: Mapping[int, Verdict]) -> range:
    """The places at which the first failure can still be."""
    bad = min((n for n, verdict in verdicts.items() if verdict is Verdict.FAIL), default=count - 1)
    passed = (n for n, verdict in verdicts.items() if verdict is Verdict.PASS and n < bad)
    return range(max(passed, default=-1) + 1, bad + 1)


def next_to_try(count: int, verdicts: Mapping[int, Verdict]) -> int | None:
    """Both ends, and then the middle of the longest stretch that skips have left."""
    for end in (count - 1, 0):
        if end not in verdicts:
            return end
    left = suspects(count, verdicts)
    known = sorted({left.start - 1, *(n for n in verdicts if n in left)})
    low, high = max(pairwise(known), key=lambda pair: pair[1] - pair[0])
    return (low + high) // 2 if high - low > 1 else None
