"""Finding the earlier versions of a file that lines came back from."""

import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from ...objects.diff import quick_edits, split_lines

MOST_SOURCES = 50
"""How many earlier versions are tried for one change."""

_WORD = re.compile(rb"[\w\x80-\xff]+")
_KEYWORDS = frozenset(
    b"0 1 None True False break case catch continue default do done else end endif err esac "
    b"except false fi finally if nil null pass raise return self then this true try".split()
)


def is_common(line: bytes) -> bool:
    """Whether any two authors might write this line: a blank, a brace, or only keywords."""
    return _KEYWORDS.issuperset(_WORD.findall(line))


def with_common(lines: Sequence[bytes], test: Callable[[bytes], bool]) -> list[bool]:
    """The test of each line of a hunk. A common line goes with the distinctive one before it."""
    found = []
    last = next((test(line) for line in lines if not is_common(line)), None)
    for line in lines:
        last = last if is_common(line) else test(line)
        found.append(test(line) if last is None else last)
    return found


@dataclass(frozen=True, eq=False)
class Version:
    """A file's contents at one point of one branch."""

    blob: str | None
    branch: str
    seq: int
    packed: bytes = b""

    def credits(self) -> "array[int]":
        """For each line, the number of its credit."""
        return array("I", zlib.decompress(self.packed) if self.packed else b"")


def pack(credits: "array[int]") -> bytes:
    """Compressed, since a long file can have thousands of versions."""
    return zlib.compress(credits, 1)


class Reach(Enum):
    """Where the lines that a change adds may have come back from."""

    NONE = auto()
    """They were written anew."""
    WHOLE_FILE = auto()
    """Only from an identical version among its ancestors."""
    THIS_BRANCH = auto()
    ANY_BRANCH = auto()
    SURE = auto()
    """From any branch, by something that brings lines back: git or turntree."""


class EarlierVersions:
    def __init__(self, read: Callable[[str | None], bytes]) -> None:
        self._read = read
        self._by_blob: dict[str | None, list[Version]] = defaultdict(list)
        self._by_line: dict[bytes, list[Version]] = defaultdict(list)
        self._unindexed: list[tuple[Version, list[range]]] = []

    def add(self, version: Version) -> None:
        self._by_blob[version.blob].append(version)

    def add_lines(self, version: Version, spans: list[range]) -> None:
        """Note the first version to have these lines, or the last."""
        if spans := [span for span in spans if span]:
            self._unindexed.append((version, spans))

    def identical(self, blob: str | None, allowed: Callable[[Version], bool]) -> Version | None:
        return next(filter(allowed, reversed(self._by_blob.get(blob, ()))), None)

    def reclaim(
        self, data: bytes, hunks: list[range], allowed: Callable[[Version], bool], sure: bool
    ) -> dict[int, int]:
        """The credits of the lines in these hunks that an earlier version had.

        Common lines come back beside a distinctive one. If it is `sure` that this change brings
        lines back, they also do as a whole hunk.
        """
        lines, found = split_lines(data), dict[int, int]()
        sources: dict[Version, list[int]] = defaultdict(list)
        for number in (n for hunk in hunks for n in hunk if sure or not is_common(lines[n])):
            if source := next(filter(allowed, reversed(self._having(lines[number]))), None):
                sources[source].append(number)
        repeats, tries = Counter(lines if sources else ()), MOST_SOURCES
        for source in sorted(sources, key=lambda version: -version.seq):
            if all(number in found for number in sources[source]) or (tries := tries - 1) < 0:
                continue
            old, credits = self._read(source.blob), source.credits()
            before = split_lines(old)
            was = _unchanged(quick_edits(old, data), len(lines))
            for hunk in hunks:
                for run in _runs(n for n in hunk if was[n] is not None):
                    if (sure and len(run) == len(hunk)) or not all(
                        is_common(lines[n]) for n in run
                    ):
                        for n in run:
                            found.setdefault(n, credits[was[n] or 0])
            # A merge may also have moved them.
            places = {line: number for number, line in enumerate(before)}
            for n in sources[source]:
                if repeats[lines[n]] == 1 and not is_common(lines[n]):
                    found.setdefault(n, credits[places[lines[n]]])
        return found

    def _having(self, line: bytes) -> list[Version]:
        for version, spans in self._unindexed:
            lines = split_lines(self._read(version.blob))
            for each in {lines[number] for span in spans for number in span}:
                self._by_line[each].append(version)
        self._unindexed.clear()
        return self._by_line.get(line, [])


def _unchanged(edits: list[tuple[range, range]], length: int) -> list[int | None]:
    """For each new line, its number in the old version, if it has one."""
    was: list[int | None] = []
    start = 0
    for old, new in edits:
        was += [*range(start, old.start), *[None] * len(new)]
        start = old.stop
    return [*was, *range(start, start + length - len(was))]


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in group] for _, group in groups]
