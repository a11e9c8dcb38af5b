"""Which of one file's lines to commit, and whether they can be told from the rest.

A line goes in if it is chosen and either is in the file now, or was replaced by an agent's line
that is. So nothing that was rejected goes in, even for a turn.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import groupby

from ...model.authors import OUTSIDE
from ..history.returning import is_common
from .committed import InCommit
from .contents import Contents, digest
from .file_history import FileHistory, Step
from .marks import version_of


class _Fate(Enum):
    """What became of a line, or of the lines that replaced it in turn."""

    COMMITTED = auto()
    UNCOMMITTED = auto()
    DELETED_BY_AGENT = auto()
    DROPPED = auto()


def turn_of(step: Step) -> str:
    return step.run or step.checkpoint


class LineChoice:
    def __init__(
        self,
        contents: Contents,
        history: FileHistory,
        head: InCommit,
        is_chosen: Callable[[int], bool],
    ) -> None:
        self._contents, self._history, self._head = contents, history, head
        self._count = len(history.versions)
        self.copies: dict[int, int] = {}
        """Others' uncommitted lines that a turn removed and wrote again, by the new line."""
        self._moved: set[int] = set()
        """The new lines where it wrote only some of them again, or elsewhere."""
        self._find_copies(is_chosen)
        self._is_chosen: Callable[[int], bool] = lambda m: is_chosen(m) and m not in self.copies
        self.added: dict[int, int] = {}
        self.removed: dict[int, int] = {}
        """`added` and `removed` map each line to the mark whose turn commits that."""
        self.mixed: list[list[int]] = []
        """The runs of lines in which chosen changes depend on others' uncommitted ones."""
        for unchanged, run in groupby(head.order, self._is_unchanged):
            if not unchanged:
                self._choose(list(run))

    def include_users(self) -> None:
        """Add the user's own changes to the mixed runs. A run with another agent's stays mixed."""
        history, held, still_mixed = self._history, self._head.texts, []
        for whole in self.mixed:
            gone, run = history.removed, self._known(whole)
            own = [self.added[x] for x in run if x in self.added]
            own += (self.removed[x] for x in run if x in self.removed)
            own += (x for x in run if self._is_chosen(x))
            new = [x for x in run if x not in held and x not in gone and x not in self.added]
            old = [x for x in run if x in gone and x not in self.removed]
            old = [x for x in old if x in held or x in self.added]
            marks = (*(self.copies.get(x, x) for x in new), *(gone[x] for x in old))
            if any(history.step_of(mark).is_agents for mark in marks):
                still_mixed.append(whole)
            else:
                self.added |= dict.fromkeys(new, max(own))
                self.removed |= dict.fromkeys([*old, *set(whole).difference(run)], max(own))
        self.mixed = still_mixed

    def _find_copies(self, is_chosen: Callable[[int], bool]) -> None:
        history, digests = self._history, self._history.digests
        taken, written = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for line in (each for each in history.order if each not in self._head.texts):
            if is_chosen(line):
                written[turn_of(history.step_of(line))].append(line)
            elif line in history.removed:
                remover = history.step_of(history.removed[line])
                if remover.is_agents and remover.author != history.step_of(line).author:
                    taken[turn_of(remover)].append(line)
        for turn, lines in taken.items():
            forms = {line: {digests[line]} for line in lines}
            forms[lines[-1]] |= self._ended(lines[-1])
            known = set[int]().union(*forms.values())
            alike = [line for line in written[turn] if digests[line] in known]
            texts = history.texts(self._contents, alike) if alike else []
            if all(map(is_common, texts)):
                continue
            places = {line: at for at, line in enumerate(history.order)}
            at, twins = {places[line]: line for line in lines}, {}
            for line in alike:  # a line is placed just after its twin
                twin = at.get(places[line] - 1)
                if twin is not None and digests[line] in forms[twin]:
                    at[places[line]] = twins[line] = twin
            lost = set(lines).difference(twins.values())
            if any(version_of(history.removed[line]) > self._head.nearest for line in lost):
                self._moved.update(alike)
            else:
                self.copies |= twins
                self._moved.update(
                    line
                    for line, text in zip(alike, texts, strict=True)
                    if not (line in twins or is_common(text))
                )

    def _ended(self, line: int) -> set[int]:
        """The digests that a file's last line can have once it is given a line ending."""
        (text,) = self._history.texts(self._contents, [line])
        return set() if text.endswith(b"\n") else {digest(text + e) for e in (b"\n", b"\r\n")}

    def _is_unchanged(self, line: int) -> bool:
        is_known = version_of(line) < self._count
        return is_known and line in self._head.texts and line not in self._history.removed

    def _known(self, run: list[int]) -> list[int]:
        """Without HEAD's lines that the user had removed before the file's history began."""
        return [line for line in run if version_of(line) < self._count]

    def _choose(self, whole: list[int]) -> None:
        run = self._known(whole)
        history, held, chosen = self._history, self._head.texts, self._is_chosen
        gone, successors = history.removed, dict(self._successors(run))
        fates: dict[int, _Fate] = {}
        for line in reversed(run):
            fates[line] = self._fate(line, successors, fates)
        for line in run:
            if line in held and chosen(gone[line]):
                self.removed[line] = gone[line]
        has_dropped = _Fate.DROPPED in fates.values()
        has_work = any(
            x in self.removed or (chosen(x) and fates[x] is _Fate.UNCOMMITTED) for x in run
        )
        is_mixed = False
        for line in (each for each in run if each not in held and chosen(each)):
            removal, fate = gone.get(line), fates[line]
            if removal and not history.step_of(removal).is_agents:
                if history.step_of(removal).author != OUTSIDE or fate is not _Fate.UNCOMMITTED:
                    continue
                new = successors[line]
                if new not in gone and history.digests[new] in self._ended(line):
                    self.added[line] = line
                else:
                    is_mixed = True
            elif fate is _Fate.UNCOMMITTED or (
                removal
                and fate is _Fate.DELETED_BY_AGENT
                and version_of(removal) > self._head.nearest
                and (not chosen(removal) or (has_work and not has_dropped))
            ):
                self.added[line] = line
                if removal and chosen(removal):
                    self.removed[line] = removal
        is_mixed |= any(line in self._moved and line in self.added for line in run)
        if is_mixed or self._builds_on_others(run, successors):
            self.mixed.append(whole)

    def _successors(self, run: list[int]) -> Iterator[tuple[int, int]]:
        """Each removed line with the one that replaced it: the next that its remover added."""
        gone, nearest = self._history.removed, dict[int, int]()
        for line in reversed(run):
            if line not in gone:
                nearest = {}
            elif version_of(gone[line]) in nearest:
                yield line, nearest[version_of(gone[line])]
            nearest[version_of(line)] = line

    def _fate(self, line: int, successors: dict[int, int], fates: dict[int, _Fate]) -> _Fate:
        removal = self._history.removed.get(line)
        if line in self._head.texts:
            return _Fate.COMMITTED
        if removal is None:
            return _Fate.UNCOMMITTED
        if line in successors:
            return fates[successors[line]]
        return _Fate.DELETED_BY_AGENT if self._history.step_of(removal).is_agents else _Fate.DROPPED

    def _builds_on_others(self, run: list[int], successors: dict[int, int]) -> bool:
        """Whether a line to add rewrites another author's uncommitted line, or lies amid them."""
        history = self._history

        def is_others(line: int, own: int) -> bool:
            is_left = line not in self._head.texts and not self._is_chosen(line)
            author = history.step_of(self.copies.get(line, line)).author
            return is_left and author != history.step_of(own).author

        if any(new in self.added and is_others(old, new) for old, new in successors.items()):
            return True
        live = (line for line in run if line not in history.removed)
        parts = [list(part) for _, part in groupby(live, self.added.__contains__)]
        return any(
            own[0] in self.added
            and version_of(before[-1]) == version_of(after[0])
            and is_others(after[0], own[0])
            for before, own, after in zip(parts, parts[1:], parts[2:], strict=False)
        )
