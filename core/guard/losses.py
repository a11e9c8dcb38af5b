"""Summarising destroyed and unprotected files in a few lines, by folder."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ..model.files import EntryKind
from ..model.guard_log import Happened, LogEntry
from ..model.guarded import Harm, Loss, Unprotected
from ..workspace.coverage import ancestors
from .repositories import ends_repository, repository_of

MOST_LINES = 12
_NAMED_FILES = 3

Line = TypeVar("Line", Loss, Unprotected)


def losses_among(entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
    entries = list(entries)
    ended = {(repository_of(each.path), each.at) for each in filter(ends_repository, entries)}
    for entry in entries:
        if top := repository_of(entry.path):
            destroys = entry.happened is Happened.DELETED and (top, entry.at) in ended
        else:
            destroys = entry.happened.destroys
        if destroys and entry.before and entry.before.kind is not EntryKind.FOLDER:
            yield entry


def summarise(entries: Sequence[LogEntry], others: Iterable[Loss]) -> tuple[Loss, ...]:
    """What cannot come back goes first, and what can be rebuilt goes last."""
    files: dict[str, Loss] = {}
    for entry in losses_among(entries):
        assert entry.before
        harm = Harm.DELETED if entry.happened is Happened.DELETED else Harm.OVERWRITTEN
        loss = Loss(path=entry.path, harm=harm, size=entry.before.size, lost=entry.before.lost)
        files[entry.path] = replace(files.get(entry.path, loss), harm=harm)
    deleted = {entry.path for entry in entries if entry.happened is Happened.DELETED}
    whole: dict[tuple[str, Harm, str | None], list[Loss]] = {}
    for path, loss in files.items():
        top = repository_of(path)
        outermost = [each for each in ancestors(path) if each in deleted or each == top][-1:]
        key = f"{outermost[0]}/" if outermost else path, loss.harm, loss.lost
        whole.setdefault(key, []).append(loss)
    parts = Counter(folder for folder, _, _ in whole)
    lines = [
        # One lost file must not read as the loss of its whole folder.
        group[0] if lost and len(group) == 1 and parts[folder] > 1 else _sum(group, folder)
        for (folder, _, lost), group in whole.items()
    ]
    lines = by_folder([*lines, *others])
    return tuple(sorted(lines, key=lambda each: (each.rebuildable, not each.lost, each.path)))


def by_folder(lines: Collection[Line]) -> list[Line]:
    """Merge lines that differ only in their files. `./` stands for the whole project."""
    alike: dict[Line, list[Line]] = {}
    for line in lines:
        alike.setdefault(replace(line, path="", files=0, size=0), []).append(line)
    merge = (_by_name(group) if key.rebuildable else _merged(group) for key, group in alike.items())
    return [line for group in merge for line in group]


def _by_name(lines: list[Line]) -> list[Line]:
    """The folder above rebuildable ones is not rebuildable, so they become `**/name/`."""
    named: dict[str, list[Line]] = {}
    for line in sorted(set(lines), key=lambda each: (each.path.count("/"), each.path)):
        named.setdefault(line.path[line.path.rfind("/", 0, -1) + 1 :], []).append(line)
    merged = [
        line
        for name, group in named.items()
        for line in (group if len(group) <= _NAMED_FILES else [_sum(group, f"**/{name}")])
    ]
    return merged[:MOST_LINES]


def _merged(lines: list[Line]) -> list[Line]:
    tops: dict[str, list[Line]] = {}
    for line in lines:
        tops.setdefault(line.path.partition("/")[0], []).append(line)
    few = len(lines) <= _NAMED_FILES
    merged = lines if few else [_sum(group, _common_path(group)) for group in tops.values()]
    if len(merged) > MOST_LINES:
        merged.sort(key=lambda each: (-each.size, each.path))
        rest = merged[MOST_LINES - 1 :]
        merged[MOST_LINES - 1 :] = [_sum(rest, _common_path(rest))]
    return merged


def _common_path(lines: list[Line]) -> str:
    first, last = min(each.path for each in lines), max(each.path for each in lines)
    if first == last:
        return first
    shared = next((n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), None)
    above, slash, _ = first[:shared].rpartition("/")
    return f"{above}/" if slash else "./"


def _sum(lines: list[Line], path: str) -> Line:
    files, size = sum(each.files for each in lines), sum(each.size for each in lines)
    return replace(lines[0], path=path, files=files, size=size)
