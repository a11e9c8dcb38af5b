"""Turning marks, which hold only within one replay, into names that can be stored, and back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from ...model.review import ChangedLines
from .file_history import ATTRIBUTES, FileHistory
from .marks import NAME, mark, number_of, version_of


def names_of(history: FileHistory, marks: Iterable[int]) -> Iterator[ChangedLines]:
    by_version, lines = defaultdict(list), _lines_by_removal(history)
    for each in sorted(set(marks)):
        by_version[version_of(each)].append(each)
    for number, own in by_version.items():
        version = history.versions[number]
        yield ChangedLines(
            checkpoint=version.step.checkpoint,
            session=version.step.author,
            run=version.step.run,
            path=version.path,
            before=history.versions[version.previous].entry.blob,
            numbers=tuple(map(number_of, own)),
            digests=tuple(_digest(history, lines, each) for each in own),
        )


def marks_of(history: FileHistory, names: Iterable[ChangedLines]) -> set[int]:
    """The marks in this history that the names stand for."""
    found: set[int] = set()
    steps = {
        (version.step.checkpoint, version.path, history.versions[version.previous].entry.blob): n
        for n, version in enumerate(history.versions)
        if version.step.is_agents
    }
    thinned = defaultdict[str | None, Counter[int]](Counter)
    for name in names:
        if (number := steps.get((name.checkpoint, name.path, name.before))) is not None:
            found.update(mark(number, each) for each in name.numbers)
        else:
            thinned[name.run].update(name.digests)
    for number in steps.values() if thinned else ():
        if (step := history.versions[number].step).folded and step.run in thinned:
            found.update(_by_digest(history, number, thinned[step.run]))
    return found


def _by_digest(history: FileHistory, version: int, named: Counter[int]) -> Iterator[int]:
    """A step that thinning has merged with others has new numbers.

    Where only some of its equal lines were named, each goes with the lines that it is next to.
    """
    lines = _lines_by_removal(history)
    own = [each for each in (*history.digests, *lines) if version_of(each) == version]
    own += (mark(version, kind) for kind in ATTRIBUTES)
    digests = {each: _digest(history, lines, each) for each in own}
    counts = Counter(digests.values())
    ordered = enumerate(sorted(own, key=lambda each: (each & 1, each)))
    for _, pairs in groupby(ordered, lambda pair: pair[1] - 2 * pair[0]):
        run = [each for _, each in pairs]
        sure = {each for each in run if named[digests[each]] >= counts[digests[each]]}
        yield from run if sure and all(named[digests[each]] for each in run) else sure


def _lines_by_removal(history: FileHistory) -> dict[int, int]:
    return dict(zip(history.log[1::2], history.log[::2], strict=True))


def _digest(history: FileHistory, lines_by_removal: dict[int, int], mark: int) -> int:
    """A removal's is negative. A change that is not to a line has only its kind."""
    if number_of(mark) >= NAME:
        return number_of(mark)
    return -history.digests[lines_by_removal[mark]] if mark & 1 else history.digests[mark]
