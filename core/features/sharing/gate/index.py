"""Looking for many exact values at once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from .escapes import View
from .masking import Span, occurrences
from .values import SHORTEST_START, Kind, Value

_FEW = 100
"""Up to this many, looking for each in turn is quicker than one pattern for all."""


class ValueIndex:
    def __init__(self) -> None:
        self._by_start: defaultdict[bytes, dict[bytes, Value]] = defaultdict(dict)
        self._count = 0
        self._starts: re.Pattern[bytes] | None = None

    def __len__(self) -> int:
        return self._count

    def add(self, *values: Value) -> None:
        """Add values. Among duplicates, prefer the more secret kind, then the one with a name."""
        for value in values:
            needle = value.lead + value.text
            group = self._by_start[needle[:SHORTEST_START]]
            old = group.get(needle)
            if old is None:
                self._count += 1
                self._starts = self._starts if group else None
            if old is None or (old.kind, bool(old.name)) < (value.kind, bool(value.name)):
                group[needle] = value

    def find(
        self, readings: list[View], least: Kind = Kind.AFTER_ITS_NAME
    ) -> list[tuple[Value, list[Span]]]:
        """Each value found, with its spans in the original bytes."""
        found: defaultdict[Value, list[Span]] = defaultdict(list)
        for view in readings:
            for value in self._candidates(view.text):
                for start, end in occurrences(view.text, value) if value.kind >= least else ():
                    found[value].append(Span(view.original(start), view.original(end)))
        return list(found.items())

    def _candidates(self, text: bytes) -> Iterator[Value]:
        starts: Iterable[bytes] = self._by_start
        if self._count > _FEW:
            self._starts = self._starts or re.compile(b"(?=(%b))" % _any_of(sorted(starts)))
            longest = set(self._starts.findall(text))
            starts = sorted({each[:n] for each in longest for n in range(1, SHORTEST_START + 1)})
        for start in starts:
            yield from self._by_start.get(start, {}).values()


def _any_of(words: list[bytes]) -> bytes:
    """A pattern for the longest of these sorted words, which branches on one byte at a time."""
    branches = [
        re.escape(first) + _any_of([word[1:] for word in group])
        for first, group in groupby(filter(None, words), key=lambda word: word[:1])
    ]
    return b"(?:%b)%b" % (b"|".join(branches), b"?" * (b"" in words)) if branches else b""
