"""Turning marks, which hold only within one replay, into names that can be stored, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...model.review import ChangedLines
from .file_history import FileHistory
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
    """The marks in this history that the names stand for.

    A step that thinning has merged with others has new numbers, so its lines are found by digest.
    """
    found: set[int] = set()
    steps = {
        (version.step.checkpoint, version.path, history.versions[version.previous].entry.blob): n
        for n, version in enumerate(history.versions)
        if version.step.is_agents
    }
    thinned = defaultdict[str | None, set[int]](set)
    for name in names:
        if (number := steps.get((name.checkpoint, name.path, name.before))) is not None:
            found.update(mark(number, each) for each in name.numbers)
        else:
            thinned[name.run].update(name.digests)
    if thinned and (folded := {n for n in steps.values() if history.versions[n].step.folded}):
        lines = _lines_by_removal(history)
        others = (mark(n, NAME + each) for n in folded for each in range(3))
        for each in (*history.digests, *lines, *others):
            known = thinned[history.step_of(each).run] if version_of(each) in folded else ()
            if known and _digest(history, lines, each) in known:
                found.add(each)
    return found


def _lines_by_removal(history: FileHistory) -> dict[int, int]:
    return dict(zip(history.log[1::2], history.log[::2], strict=True))


def _digest(history: FileHistory, lines_by_removal: dict[int, int], mark: int) -> int:
    """A removal's is negative. A change that is not to a line has only its kind."""
    if number_of(mark) >= NAME:
        return number_of(mark)
    return -history.digests[lines_by_removal[mark]] if mark & 1 else history.digests[mark]
