"""Summarising destroyed and unprotected files in a few lines, by folder."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from msgspec.structs import replace

from ..model.files import EntryKind
from ..model.guard_log import Happened, LogEntry
from ..model.guarded import Harm, Loss, Unprotected

MOST_LINES = 12
_NAMED_FILES = 3

Line = TypeVar("Line", Loss, Unprotected)


def is_loss(entry: LogEntry) -> bool:
    """An empty folder holds no work, and git rewrites a nested clone's files as it reads them."""
    if entry.before is None or entry.before.kind is EntryKind.FOLDER:
        return False
    in_git = "/.git/" in entry.path and entry.happened is Happened.OVERWRITTEN
    return entry.happened.destroys and not in_git


def summarise(entries: Iterable[LogEntry], others: Iterable[Loss]) -> tuple[Loss, ...]:
    """What cannot come back goes first, and what can be rebuilt goes last."""
    files: dict[str, Loss] = {}
    for entry in entries:
        assert entry.before
        harm = Harm.DELETED if entry.happened is Happened.DELETED else Harm.OVERWRITTEN
        loss = Loss(path=entry.path, harm=harm, size=entry.before.size, lost=entry.before.lost)
        files[entry.path] = replace(files.get(entry.path, loss), harm=harm)
    lines = by_folder([*files.values(), *others])
    return tuple(sorted(lines, key=lambda each: (each.rebuildable, not each.lost, each.path)))


def by_folder(lines: Collection[Line]) -> list[Line]:
    """Merge lines that differ only in their files. `./` stands for the whole project."""
    alike: dict[Line, list[Line]] = {}
    for line in lines:
        alike.setdefault(replace(line, path="", files=0, size=0), []).append(line)
    return [line for group in alike.values() for line in _merged(group)]


def _merged(lines: list[Line]) -> list[Line]:
    tops: dict[str, list[Line]] = {}
    for line in lines:
        top = "/" if line.path.startswith("/") else line.path.partition("/")[0]
        tops.setdefault(top, []).append(line)
    few = len(lines) <= _NAMED_FILES
    merged = lines if few else [_sum(group) for group in tops.values()]
    if len(merged) > MOST_LINES:
        merged.sort(key=lambda each: (-each.size, each.path.count("/"), each.path))
        merged[MOST_LINES - 1 :] = [_sum(merged[MOST_LINES - 1 :])]
    return merged


def _sum(lines: list[Line]) -> Line:
    if len(lines) == 1:
        return lines[0]
    first, last = (pick(each.path for each in lines).split("/")[:-1] for pick in (min, max))
    shared = next(
        (n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b),
        min(len(first), len(last)),
    )
    folder = "/".join(first[:shared]) + "/" if shared else "./"
    files, size = sum(each.files for each in lines), sum(each.size for each in lines)
    return replace(lines[0], path=folder, files=files, size=size)
