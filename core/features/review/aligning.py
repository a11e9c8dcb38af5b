"""Where an edit's new lines belong among the lines that a file has had."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from ...objects.diff import quick_edits
from ...objects.line_diff import Spans
from ..history.returning import is_common
from .contents import digest, is_opaque

MOST_SHIFT = 40


def edits_between(old: list[bytes], new: list[bytes]) -> Spans:
    if old == new:
        return []
    if not (old and new) or is_opaque(old) or is_opaque(new):
        return [(range(len(old)), range(len(new)))]
    return quick_edits(b"".join(old), b"".join(new))


def keeping(kept: Collection[int], edits: Spans, old: list[bytes], new: list[bytes]) -> Spans:
    """When lines change places, either part may count as moved. Let `kept` stay, if more can."""

    def lost(spans: Spans) -> list[int]:
        return [at for was, _ in spans for at in was if at in kept]

    added = Counter(new[n] for _, now in edits for n in now)
    if not any(added[old[at]] == 1 and not is_common(old[at]) for at in lost(edits)):
        return edits
    was, now = Counter(old), Counter(new)
    unique = [at for at in sorted(kept) if was[old[at]] == now[old[at]] == 1]
    pairs = matches([digest(old[at]) for at in unique], list(map(digest, new)))
    found: Spans = []
    a = b = 0
    for at, n in (*((unique[each], n) for n, each in pairs.items()), (len(old), len(new))):
        for x, y in edits_between(old[a:at], new[b:n]):
            found.append((range(a + x.start, a + x.stop), range(b + y.start, b + y.stop)))
        a, b = at + 1, n + 1
    return found if len(lost(found)) < len(lost(edits)) else edits


def split_at_trimmed(
    old: list[bytes], new: list[bytes], was: range, now: range
) -> tuple[Spans, dict[int, int]]:
    """An edit less the lines that differ only in the whitespace at their ends, and those lines."""
    before, after = ([digest(x[n].rstrip()) for n in span] for x, span in ((old, was), (new, now)))
    alike = {was[at]: now[n] for n, at in matches(before, after).items()}
    if not any(old[at] != new[n] for at, n in alike.items()):
        return [(was, now)], {}
    rest: Spans = []
    was_at, now_at = was.start, now.start
    for at, n in (*alike.items(), (was.stop, now.stop)):
        if (at, n) != (was_at, now_at):
            rest.append((range(was_at, at), range(now_at, n)))
        was_at, now_at = at + 1, n + 1
    return rest, alike


def matches(old: list[int], new: list[int]) -> dict[int, int]:
    """For each of the new digests that is among the old ones, in order, its place there."""
    if set(old).isdisjoint(new):
        return {}
    found: dict[int, int] = {}
    was_at = now_at = 0
    before, after = ([b"%x\n" % each for each in side] for side in (old, new))
    end = (range(len(old), len(old)), range(len(new), len(new)))
    for was, now in (*edits_between(before, after), end):
        found |= zip(range(now_at, now.start), range(was_at, was.start), strict=True)
        was_at, now_at = was.stop, now.stop
    return found


def places(count: int, matched: dict[int, int], replaced: list[int]) -> list[int]:
    """For each new line, the place of the old line that it follows, or -1 to go first.

    A line follows its twin, or else the line that it replaces. Any choice of old and new lines is
    then in a sensible order.
    """
    found: list[int] = []
    after = -1
    for stop, twin in (*sorted(matched.items()), (count, None)):
        last = len(replaced) if twin is None else bisect_left(replaced, twin)
        free = replaced[bisect_right(replaced, after) : last] or [after]
        if run := stop - len(found):
            found += [free[min(n, len(free) - 1)] for n in range(run - 1)] + free[-1:]
        if twin is not None:
            found.append(after := twin)
    return found


def best_shifts(
    edits: Spans, old: list[bytes], new: list[bytes], score: Callable[[range, range], int]
) -> Spans:
    """Among repeated lines, a pure insertion or deletion has several places. Take the best."""
    chosen: Spans = []
    for n, edit in enumerate(edits):
        lowest = chosen[-1][0].stop + 1 if chosen else 0
        highest = edits[n + 1][0].start - 1 if n + 1 < len(edits) else len(old)
        options = [
            (was, now)
            for was, now in _shifts(*edit, old, new)
            if lowest <= was.start and was.stop <= highest
        ]
        chosen.append(max([edit, *options], key=lambda each: score(*each)) if options else edit)
    return chosen


def _shifts(
    was: range, now: range, old: list[bytes], new: list[bytes]
) -> Iterator[tuple[range, range]]:
    if was and now:
        return
    lines, span = (old, was) if was else (new, now)
    for direction in (-1, 1):
        for by in range(direction, direction * MOST_SHIFT, direction):
            first = span.start + by - (direction > 0)
            if first < 0 or first + len(span) >= len(lines):
                break
            if lines[first] != lines[first + len(span)]:
                break
            yield range(was.start + by, was.stop + by), range(now.start + by, now.stop + by)
