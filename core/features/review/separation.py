"""The contents of the commits that hold agents' changes and nothing else."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.errors import InseparableError
from ...model.review import ChangedLines
from ...objects.snapshots import same
from .committed import in_commit, note_planned
from .contents import Content, Contents, new_ending, with_ending
from .file_history import ATTRIBUTES, FileHistory, Step, Version
from .marks import EXISTENCE, MODE, NAME, version_of
from .naming import names_of
from .separating_lines import LineChoice, turn_of

Committed = Callable[[str], Content | None]
"""Gives a path's contents in HEAD, as a checkout would write them."""


class Selection(NamedTuple):
    session: str | None = None
    accepted: bool = False
    by_turn: bool = False
    with_mine: bool = False
    """Whether to commit the user's own edits where the chosen changes depend on them."""

    def test(
        self, history: FileHistory, accepted: Container[int], rejected: Container[int]
    ) -> Callable[[int], bool]:
        """Whether a mark is chosen. A change that may be the user's must have been accepted."""

        def is_chosen(mark: int) -> bool:
            step = history.step_of(mark)
            if not step.is_agents or self.session not in (None, step.author) or mark in rejected:
                return False
            return mark in accepted or not (self.accepted or step.uncertain)

        return is_chosen


class Batch(NamedTuple):
    prompts: tuple[str, ...]
    sessions: tuple[str, ...]
    files: dict[str, Content | None]
    """The whole contents of each path that changes. None deletes it."""
    lines: tuple[ChangedLines, ...]
    written: dict[str, set[int]]
    """By path, the digests of all lines that the chosen work wrote, even those replaced since."""


def separate(
    contents: Contents,
    histories: Sequence[tuple[FileHistory, Callable[[int], bool]]],
    selection: Selection,
    committed: Committed,
    exists: Callable[[str], bool],
    prompt_of: Callable[[Step], str],
) -> list[Batch]:
    """`histories` are oldest first, each with a test of whether a mark is chosen."""
    files, claimed = [], dict[str, FileHistory]()
    present = {history.now.path for history, _ in histories if history.now.entry.blob}
    for history, is_chosen in histories:
        path, head = _in_head(history, committed, claimed, lambda p: p in present or not exists(p))
        if path:
            claimed[path] = history
        if _differs(history.now, path, head):
            files.append(_File(contents, history, is_chosen, selection.with_mine, path, head))
    files = [each for each in files if each.marks or each.is_mixed]
    results = [each.after(lambda _: True) for each in files]
    vacated = {path for result in results for path, new in result.items() if new is None}
    for each, result in zip(files, results, strict=True):
        taken = (path for path, new in result.items() if new and path != each.path)
        each.is_mixed |= any(path in claimed and path not in vacated for path in taken)
    if mixed := sorted(each.history.now.path for each in files if each.is_mixed):
        raise InseparableError(mixed)
    for each in files:
        if (lines := each.lines(lambda _: True)) != each.history.live():
            note_planned(contents, each.history, set(lines))
    return list(_batches(files, selection.by_turn, committed, prompt_of))


def _differs(now: Version, path: str | None, head: Content | None) -> bool:
    return not (now.path == path and same(head.entry, now.entry)) if head else bool(now.entry.blob)


def _in_head(
    history: FileHistory,
    committed: Committed,
    claimed: Container[str],
    may_be_left: Callable[[str], bool],
) -> tuple[str | None, Content | None]:
    """The file's name in HEAD: its present one, or an earlier one that nobody else has taken."""
    now = history.now
    for path in dict.fromkeys((now.path, *(each.path for _, each in history.changes_of(NAME)))):
        is_own = (path == now.path and now.entry.blob) or may_be_left(path)
        if is_own and path not in claimed and (content := committed(path)):
            return path, content
    return None, None


@dataclass
class _File:
    contents: Contents
    history: FileHistory
    is_chosen: Callable[[int], bool]
    with_mine: bool
    path: str | None
    head: Content | None
    attributes: list[tuple[int, int]] = field(default_factory=list)
    """The chosen changes of existence, mode and name, oldest first: each kind, and its mark."""

    def __post_init__(self) -> None:
        history = self.history
        self._held = in_commit(self.contents, history, self.head)
        self._lines = lines = LineChoice(self.contents, history, self._held, self.is_chosen)
        self._choose_attributes()
        is_created = any(kind == EXISTENCE for kind, _ in self.attributes)
        if is_created and not (self.head or lines.added) and history.live():
            self.attributes = []  # all that it now holds is someone else's
        is_others_file = bool(lines.added and not self.head and (lines.copies or not is_created))
        if is_others_file:
            lines.mixed = [history.order]
        if self.with_mine:
            lines.include_users()
        self._texts = self._held.texts | dict(zip(lines.added, self._added_texts(), strict=True))
        self.marks = {*lines.added.values(), *lines.removed.values()}
        self.marks |= {mark for _, mark in self.attributes}
        self.is_mixed = bool(lines.mixed) or self._data(lambda _: True) is None

    def after(self, is_done: Callable[[int], bool]) -> dict[str, Content | None]:
        """The paths that this file accounts for, once the changes that `is_done` are committed."""
        history, head = self.history, self.head
        if not any(map(is_done, self.marks)):
            return {self.path: head} if self.path else {}
        done = {kind: history.versions[version_of(m)] for kind, m in self.attributes if is_done(m)}
        first = history.versions[version_of(min(filter(is_done, self.marks)))]
        path = done[NAME].path if NAME in done else self.path or first.path
        if not head and all(map(is_done, self.marks)):
            path = history.now.path
        shape = done[MODE].entry if MODE in done else head or first.entry
        gone: dict[str, Content | None] = {self.path: None} if self.path else {}
        if EXISTENCE in done and not done[EXISTENCE].entry.blob:
            return gone
        return gone | {path: Content(shape.kind, shape.mode, self._data(is_done) or b"")}

    def written(self) -> set[int]:
        return {each for line, each in self.history.digests.items() if self.is_chosen(line)}

    def _added_texts(self) -> list[bytes]:
        """If the user has converted the file's line endings, that stays uncommitted too."""
        history = self.history
        texts = history.texts(self.contents, self._lines.added)
        ending = new_ending(self.contents.lines(history.now.entry), [*self._held.texts.values()])
        converted = next((each.ending for each in history.versions[::-1] if each.ending), ending)
        return (
            [with_ending(text, ending) for text in texts]
            if ending and converted != ending
            else texts
        )

    def _data(self, is_done: Callable[[int], bool]) -> bytes | None:
        kept = self.lines(is_done)
        if self.head and kept == list(self._held.texts):
            return self.head.data
        return self.contents.join([self._texts[line] for line in kept])

    def lines(self, is_done: Callable[[int], bool]) -> list[int]:
        added, removed, held = self._lines.added, self._lines.removed, self._held.texts
        return [
            line
            for line in self._held.order
            if line in held or (line in added and is_done(added[line]))
            if not (line in removed and is_done(removed[line]))
        ]

    def _choose_attributes(self) -> None:
        history, head = self.history, self.head
        in_head = {EXISTENCE: bool(head), MODE: head and (head.kind, head.mode), NAME: self.path}
        for kind, value in ATTRIBUTES.items():
            if value(history.now) == in_head[kind]:
                if kind == EXISTENCE and head:
                    self._choose_deletions()
                continue
            since = []
            for mark, before in history.changes_of(kind):
                if not history.step_of(mark).is_agents:
                    break
                since.append(mark)
                if value(before) == in_head[kind]:
                    break
            self.attributes += ((kind, mark) for mark in reversed(since) if self.is_chosen(mark))
        if not head:  # what was done to an earlier file of this name does not count
            made = [version_of(mark) for kind, mark in self.attributes if kind == EXISTENCE]
            self.attributes = [e for e in self.attributes if made and version_of(e[1]) >= made[0]]

    def _choose_deletions(self) -> None:
        """A file that was deleted and made again is absent in between, rather than empty."""
        removals = set(map(version_of, self._lines.removed.values()))
        marks = [mark for mark, _ in self.history.changes_of(EXISTENCE)]
        for made, deleted in reversed(list(zip(marks[::2], marks[1::2], strict=False))):
            if version_of(deleted) in removals and self.is_chosen(deleted) and self.is_chosen(made):
                self.attributes += (EXISTENCE, deleted), (EXISTENCE, made)


def _batches(
    files: list[_File], by_turn: bool, committed: Committed, prompt_of: Callable[[Step], str]
) -> Iterator[Batch]:
    def batch_of(step: Step) -> str:
        return turn_of(step) if by_turn else ""

    steps = {file.history.step_of(mark) for file in files for mark in file.marks}
    ordered = sorted(steps, key=lambda step: (step.seq, step.author))
    turns = {turn: n for n, turn in enumerate(dict.fromkeys(map(batch_of, ordered)))}
    numbers = [{m: turns[batch_of(file.history.step_of(m))] for m in file.marks} for file in files]
    states = [file.after(lambda _: False) for file in files]
    tree: dict[str, Content | None] = {}
    lines: list[ChangedLines] = []
    written = {file.history.now.path: file.written() for file in files}
    for turn, number in turns.items():
        changes: dict[str, Content | None] = {}
        for n, (file, own) in enumerate(zip(files, numbers, strict=True)):
            if marks := [mark for mark, its in own.items() if its == number]:
                done = {mark for mark, its in own.items() if its <= number}
                before, states[n] = states[n], file.after(done.__contains__)
                for path in before | states[n]:
                    if before.get(path) != (new := states[n].get(path)):
                        changes[path] = new or changes.get(path)
                lines += names_of(file.history, marks)
        changes = {
            path: new
            for path, new in sorted(changes.items())
            if new != (tree[path] if path in tree else committed(path))
        }
        if changes:
            made = [step for step in ordered if batch_of(step) == turn]
            prompts = tuple(filter(None, dict.fromkeys(map(prompt_of, made))))
            sessions = tuple(dict.fromkeys(step.author for step in made))
            yield Batch(prompts, sessions, changes, tuple(lines), written)
            tree, lines = tree | changes, []
