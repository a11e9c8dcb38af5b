"""Which of a file's lines a commit holds."""

import hashlib
import os
from collections.abc import Container, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...model.authors import TURNTREE
from ...objects.notes import Notes
from .aligning import edits_between
from .contents import Content, Contents, digest, ended
from .file_history import FileHistory, Step, Version
from .marks import EXISTENCE, MODE, NAME, version_of

MOST_PLANNED = 8


class InCommit(NamedTuple):
    order: list[int]
    """The history's lines, with those that only the commit has."""
    texts: dict[int, bytes]
    """The commit's lines, in order."""
    nearest: int
    """The number of the version that is most like it."""


def in_commit(contents: Contents, history: FileHistory, content: Content | None) -> InCommit:
    """Compare it with the closest known state, as a longer diff would confuse repeated lines."""
    if content is None:
        return InCommit(history.order, {}, 0)
    lines, entry, step = content.lines(), content.entry, Step(TURNTREE)
    same = [n for n, each in enumerate(history.versions) if each.entry.blob == entry.blob]
    nearest, probe = same[-1] if same else _most_alike(history, lines), history.copy()
    probe.return_to(nearest, step)
    if not same:
        states = [*_planned(contents, history), probe.live()]
        texts = (ended(history.texts(contents, state)) for state in states)
        state, old = min(zip(states, texts, strict=True), key=lambda x: _distance(x[1], lines))
        version = Version(probe.now.path, entry, step, probe.current)
        probe.toggle(version, set(state).symmetric_difference(probe.live()))
        probe.edit(replace(version, previous=probe.current), old, lines)
    return InCommit(probe.order, dict(zip(probe.live(), lines, strict=True)), nearest)


def note_planned(contents: Contents, history: FileHistory, lines: Container[int]) -> None:
    """Remember the lines of a commit that no version is like, in case it is made."""
    absent = [line for line in history.order if line not in lines]
    earlier = [each for each in _read(contents, history) if each[1] != absent]
    kept = [(len(history.versions), absent), *earlier][:MOST_PLANNED]
    _notes(contents).write(_name(history), msgspec.msgpack.encode(kept))


def _planned(contents: Contents, history: FileHistory) -> Iterator[list[int]]:
    for versions, absent in _read(contents, history):
        left_out = history.digests.keys() & absent
        yield [
            line
            for line in history.order
            if line not in history.digests or not (line in left_out or version_of(line) >= versions)
        ]


def _read(contents: Contents, history: FileHistory) -> list[tuple[int, list[int]]]:
    note = _notes(contents).read(_name(history))
    return msgspec.msgpack.decode(note, type=list[tuple[int, list[int]]]) if note else []


def _notes(contents: Contents) -> Notes:
    return Notes(contents.store.path, "planned-commits")


def _name(history: FileHistory) -> str:
    first = history.versions[1]
    key = os.fsencode(f"{first.step.checkpoint}\0{first.path}")
    return hashlib.blake2b(key, digest_size=16).hexdigest()


def _distance(old: list[bytes], new: list[bytes]) -> int:
    return sum(len(was) + len(now) for was, now in edits_between(old, new))


def _most_alike(history: FileHistory, lines: list[bytes]) -> int:
    """The earliest version that has most of these lines and fewest others."""
    held = set(map(digest, lines))
    worth = {line: 1 if each in held else -1 for line, each in history.digests.items()}
    gains = [0] * len(history.versions)
    for line, each in worth.items():
        gains[version_of(line)] += each
    absent, at, score, scores = set[int](), 0, 0, []
    for number, version in enumerate(history.versions):
        score += gains[number]
        for place in range(at, version.log_size, 2):
            line, removal = history.log[place : place + 2]
            if bool(removal) != (line in absent):
                absent ^= {line}
                score += -worth[line] if removal else worth[line]
        at = max(at, version.log_size)
        scores.append(score)
    return scores.index(max(scores))


def made_by_commit(
    contents: Contents, history: FileHistory, before: Content | None, after: Content | None
) -> set[int]:
    """The marks of the changes that lie between a commit's parent and the commit."""
    was, now = (in_commit(contents, history, each).texts.keys() for each in (before, after))
    marks = {line for line in now - was if version_of(line) < len(history.versions)}
    marks |= {history.removed[line] for line in was - now if line in history.removed}
    entry = history.now.entry
    is_committed = {
        EXISTENCE: bool(before) != bool(after) == bool(entry.blob),
        MODE: after and after.mode == entry.mode and not (before and before.mode == after.mode),
        NAME: after,
    }
    kinds = (kind for kind, each in is_committed.items() if each)
    return marks.union(mark for kind in kinds for mark, _ in history.changes_of(kind))
