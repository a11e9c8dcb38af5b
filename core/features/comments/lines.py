"""Finding a range of lines again in a later version of its file."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from zlib import crc32

from ...objects.diff import edits

ALIKE = 0.5
MOST_COMPARED = 200
"""The longest rewrite that is searched for a similar line."""
VERSIONS_KEPT = 64
"""The comments on one file compare the same versions of it."""
_WIDTH = 9


def digests_of(lines: Sequence[bytes]) -> str:
    """One line of digits for each line. Indentation and line endings do not count."""
    return "".join(f"{crc32(line.strip()):08x}\n" for line in lines)


@lru_cache(VERSIONS_KEPT)
def shared(one: str, other: str) -> float:
    """The fraction of the longer file's lines, blank ones aside, that both have."""
    left, right = (Counter(each.split()) for each in (one, other))
    for each in (left, right):
        del each[digests_of([b""]).strip()]
    return (left & right).total() / max(left.total(), right.total(), 1)


def follow(then: str, was: range, quoted: Sequence[str], lines: Sequence[bytes], now: str) -> range:
    """Where the lines `was`, from 0, are in `lines`. An empty range is where they were removed.

    `then` and `now` are the versions' digests, and `quoted` the text of `was`, if that is known.
    """
    if now == then:
        return was
    spans = _edits(then, now)
    kept = len(was) - sum(len(_overlap(old, was)) for old, _ in spans)
    if not kept and (moved := _moved(then, was, now, [new for _, new in spans])):
        return moved
    first, last = quoted[:1], quoted[-1:]
    start = _place(was.start, first, was, spans, lines).start
    return range(start, max(start, _place(was.stop - 1, last, was, spans, lines).stop))


@lru_cache(VERSIONS_KEPT)
def _edits(then: str, now: str) -> list[tuple[range, range]]:
    return edits(then.encode(), now.encode())


def _place(
    line: int,
    text: Sequence[str],
    whole: range,
    spans: Sequence[tuple[range, range]],
    lines: Sequence[bytes],
) -> range:
    """What one line of the range `whole` has become."""
    shift = 0
    for old, new in spans:
        if line < old.start:
            break
        if line in old:
            if not new or _overlap(old, whole) == old:
                return new
            alike = _most_alike(text[0], new, lines) if text else None
            at = new[(line - old.start) * len(new) // len(old)] if alike is None else alike
            return range(at, at + 1)
        shift = new.stop - old.stop
    return range(line + shift, line + shift + 1)


def _most_alike(text: str, among: range, lines: Sequence[bytes]) -> int | None:
    if len(among) > MOST_COMPARED:
        return None
    matcher = SequenceMatcher(b=text.strip()[:200])

    def likeness(at: int) -> float:
        matcher.set_seq1(lines[at].strip()[:200].decode(errors="replace"))
        return matcher.ratio()

    best = max(among, key=likeness)
    return best if likeness(best) >= ALIKE else None


def _moved(then: str, was: range, now: str, added: Sequence[range]) -> range | None:
    """The same lines among those added. One line alone must have kept a neighbour too."""
    for above, below in [(1, 1), (1, 0), (0, 1), *[(0, 0)] * (len(was) > 1)]:
        if was.start < above or (was.stop + below) * _WIDTH > len(then):
            continue
        wanted = then[(was.start - above) * _WIDTH : (was.stop + below) * _WIDTH]
        at = now.find(wanted)
        start = at // _WIDTH + above
        if at >= 0 and at == now.rfind(wanted) and any(start in each for each in added):
            return range(start, start + len(was))
    return None


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))
