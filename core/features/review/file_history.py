"""Every line that one file has had, in order, with the versions that added and removed it.

An agent's lines are always new. Anyone else's edit brings back removed lines where it can, so that
a line keeps its identity through a rejection, a restore, a stash or a checkout.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ...model.authors import GIT, NOT_SESSIONS, OUTSIDE, TURNTREE
from ...model.files import Entry
from ...objects.line_diff import Spans
from ...objects.snapshots import same
from . import aligning
from .contents import Contents, digest, is_opaque, new_ending, with_ending
from .git_share import GitShare
from .marks import EXISTENCE, MODE, NAME, addition, line_of, mark, removal, version_of


class Step(Struct, frozen=True, array_like=True, gc=False):
    """Who made a version, and when."""

    author: str
    checkpoint: str = ""
    run: str | None = None
    seq: int = 0
    at: str = ""
    uncertain: bool = False
    folded: bool = False

    @property
    def is_agents(self) -> bool:
        return self.author not in NOT_SESSIONS


class Version(Struct, array_like=True, gc=False):
    path: str
    entry: Entry
    """While the file does not exist, it has no blob."""
    step: Step
    previous: int
    """The version that it was made from, or -1."""
    log_size: int = 0
    opaque: bool = False
    generated: bool = False
    ending: bytes = b""
    """The line ending that the user or git converted the file to, in this version."""


ATTRIBUTES: dict[int, Callable[[Version], object]] = {
    EXISTENCE: lambda version: version.entry.blob is not None,
    MODE: lambda version: (version.entry.kind, version.entry.mode),
    NAME: lambda version: version.path,
}


class FileHistory(Struct, array_like=True):
    versions: list[Version]
    order: list[int]
    current: int = 0
    removed: dict[int, int] = {}
    """For each line that the file does not have now, the mark of its removal."""
    digests: dict[int, int] = {}
    """The digest of each line that was ever added or removed."""
    log: list[int] = []
    """Each change to `removed`, as the line and then the mark, or 0 if the line came back."""
    trimmed: dict[int, int] = {}
    """For a line whose ending or trailing whitespace has changed, where its text is now."""

    @property
    def now(self) -> Version:
        return self.versions[self.current]

    def step_of(self, mark: int) -> Step:
        return self.versions[version_of(mark)].step

    def live(self) -> list[int]:
        return [line for line in self.order if line not in self.removed]

    def if_toggled(self, lines: Iterable[int]) -> list[int]:
        """What `live` would be after a `toggle` of these lines."""
        absent = self.removed.keys() ^ lines
        return [line for line in self.order if line not in absent]

    def copy(self) -> "FileHistory":
        lists = {name: list(getattr(self, name)) for name in ("versions", "order", "log")}
        dicts = {name: dict(getattr(self, name)) for name in ("removed", "digests", "trimmed")}
        return replace(self, **lists, **dicts)

    def texts(self, contents: Contents, lines: Iterable[int]) -> list[bytes]:
        known = dict(zip(self.live(), contents.lines(self.now.entry), strict=True))
        wanted = list(lines)
        converted = self.current
        while converted and not self.versions[converted].ending:
            converted = self.versions[converted].previous
        absent = ((self.trimmed.get(line, line), line) for line in set(wanted) - known.keys())
        for at, line in sorted(absent):  # so that each version is read once
            known[line] = contents.lines(self.versions[version_of(at)].entry)[line_of(at)]
            if version_of(self.removed[line]) < converted:
                known[line] = with_ending(known[line], self.versions[converted].ending)
        return [known[line] for line in wanted]

    def changes_of(self, attribute: int) -> Iterator[tuple[int, Version]]:
        """The marks of its changes, latest first, each with the version before it."""
        value, at = ATTRIBUTES[attribute], self.current
        while (version := self.versions[at]).previous >= 0:
            if value(before := self.versions[version.previous]) != value(version):
                yield mark(at, attribute), before
            at = version.previous

    def find(self, path: str, entry: Entry) -> int | None:
        """The latest version that is just like this."""
        for number in reversed(range(len(self.versions))):
            was = self.versions[number]
            if was.path == path and (same(was.entry, entry) or not (was.entry.blob or entry.blob)):
                return number
        return None

    def return_to(self, number: int, step: Step) -> None:
        """Make an earlier version current again. `step` removes the lines that came after it."""
        version = self.versions[number]
        then = dict(zip(*[iter(self.log[: version.log_size])] * 2, strict=True))
        own = self._append(replace(version, step=step, previous=number, ending=b""))
        for line in self.digests:
            is_later = version_of(line) > number
            wanted = removal(own) if is_later else then.get(line, 0)
            has = self.removed.get(line, 0)
            if wanted != has and not (is_later and has and not self.step_of(has).is_agents):
                self._set(line, wanted)
        for n, line in enumerate(self.live() if self.trimmed else ()):
            if line in self.trimmed:
                self.trimmed[line] = addition(own, n)
        self.now.log_size = len(self.log)

    def toggle(self, version: Version, lines: Iterable[int]) -> None:
        """Add a version that lacks those of these lines that are here, and has the others."""
        own = self._append(version)
        for line in lines:
            self._set(line, 0 if line in self.removed else removal(own))
        version.log_size = len(self.log)

    def edit(
        self, version: Version, old: list[bytes], new: list[bytes], git: GitShare | None = None
    ) -> None:
        """Add a version and, with `git`, another that has git's share of the edits."""
        version.opaque = is_opaque(new)
        own = by_git = self._append(version)
        if git:
            step = replace(version.step, author=GIT)
            by_git = self._append(replace(version, step=step, previous=own))
        live = [at for at, line in enumerate(self.order) if line not in self.removed]
        edits = aligning.edits_between(old, new)
        if version.step.author in (OUTSIDE, GIT):
            version.ending = new_ending(old, new)
            edits = self._following_moves(edits, old, new, live)
            edits = [x for edit in edits for x in self._keep_trimmed(edit, old, new, live)]
        if not version.step.is_agents:
            edits = self._shifted(edits, old, new, live)
        for was, now in reversed(edits):
            gits_old, gits_new = git.of(old, new, was, now) if git else ((), ())
            if git and git.is_own_merge and self._was_made_before(was, new, now, live):
                gits_old, gits_new = set(was), set(now)
            number = by_git if (len(gits_old), len(gits_new)) == (len(was), len(now)) else own
            around = self._around(live, was)
            lines = self.order[around]
            gone = {self.order[live[n]]: removal(by_git if n in gits_old else own, n) for n in was}
            self.digests |= {line: digest(old[n]) for line, n in zip(gone, was, strict=True)}
            added = {addition(by_git if n in gits_new else own, n): digest(new[n]) for n in now}
            is_whole = len(was) == len(old) and (not new or is_opaque(old))
            # To edit one's own lines, one for one, leaves an agent's deletion between them.
            is_beside = len(was) == len(now) and not any(self.step_of(x).is_agents for x in gone)
            is_beside = is_beside and version.step.author == OUTSIDE and not is_whole
            if not (self.versions[number].step.is_agents or is_beside):
                self._take_over(number, lines, gone, is_whole)
            self.order[around] = self._replace(number, lines, gone, added)
        version.log_size = self.now.log_size = len(self.log)

    def _append(self, version: Version) -> int:
        self.versions.append(version)
        self.current = len(self.versions) - 1
        return self.current

    def _set(self, line: int, removal: int) -> None:
        self.log += (line, removal)
        if removal:
            self.removed[line] = removal
        else:
            del self.removed[line]

    def _around(self, live: list[int], was: range) -> slice:
        """An edit's old lines in `order`, with the removed lines among and beside them."""
        start = live[was.start - 1] + 1 if was.start else 0
        return slice(start, live[was.stop] if was.stop < len(live) else len(self.order))

    def _following_moves(
        self, edits: Spans, old: list[bytes], new: list[bytes], live: list[int]
    ) -> Spans:
        """Keep agents' lines through a move, unless their deletions would be lost instead."""

        def deletions_inside(spans: Spans) -> int:
            inside = (
                x for was, _ in spans if was for x in self.order[live[was[0]] : live[was[-1]]]
            )
            return sum(self.step_of(self.removed[x]).is_agents for x in inside if x in self.removed)

        by_agents = {n for n, each in enumerate(self.versions) if each.step.is_agents}
        own = {n for n, at in enumerate(live) if version_of(self.order[at]) in by_agents}
        found = aligning.keeping(own, edits, old, new)
        is_worse = found is not edits and deletions_inside(found) > deletions_inside(edits)
        return edits if is_worse else found

    def _keep_trimmed(
        self, edit: tuple[range, range], old: list[bytes], new: list[bytes], live: list[int]
    ) -> Spans:
        """An editor that ends or trims lines as it saves does not make them the user's."""
        rest, alike = aligning.split_at_trimmed(old, new, *edit)
        changed = {at: n for at, n in alike.items() if old[at] != new[n]}
        if changed and self._once_had(live, edit[0], (new[n] for n in changed.values())):
            return [edit]  # it undoes such a change
        for at, n in changed.items():
            self.trimmed[self.order[live[at]]] = addition(self.current, n)
        return rest

    def _was_made_before(self, was: range, new: list[bytes], now: range, live: list[int]) -> bool:
        """Whether an edit only brings lines back, or only removes what agents once removed."""
        if not now:
            return bool(self._agents_removals({self.order[live[n]] for n in was}))
        return self._once_had(live, was, (new[n] for n in now))

    def _once_had(self, live: list[int], was: range, texts: Iterable[bytes]) -> bool:
        """Whether all these lines were removed from among or beside an edit's old lines."""
        around = self.order[self._around(live, was)]
        return {self.digests[x] for x in around if x in self.removed} >= set(map(digest, texts))

    def _shifted(self, edits: Spans, old: list[bytes], new: list[bytes], live: list[int]) -> Spans:
        """Prefer to remove the newest lines, and to bring back lines that were removed."""

        def score(was: range, now: range) -> int:
            if was:
                return sum(version_of(self.order[live[n]]) for n in was)
            there = [self.digests[line] for line in self.order[self._around(live, was)]]
            return len(aligning.matches(there, [digest(new[n]) for n in now])) if there else 0

        return aligning.best_shifts(edits, old, new, score)

    def _replace(
        self, number: int, lines: list[int], gone: dict[int, int], added: dict[int, int]
    ) -> list[int]:
        """Give `gone` their marks, and return `lines` with the new lines in their places."""
        earlier = self._latest_twins(lines) if added and len(lines) > len(gone) else []
        found = aligning.matches([self.digests[lines[at]] for at in earlier], [*added.values()])
        twins = {n: earlier[at] for n, at in found.items()}
        replaced = [at for at, line in enumerate(lines) if line in gone]
        following, brings_back = defaultdict(list), not self.versions[number].step.is_agents
        is_old = gone and len(twins) == len(added)
        again = self._agents_removals(gone) if is_old and brings_back else {}
        for line, removal_mark in gone.items():
            self._set(line, again.get(line, removal_mark))
        places = aligning.places(len(added), twins, replaced)
        for n, (line, after) in enumerate(zip(added, places, strict=True)):
            if n in twins and not self.step_of(line).is_agents:
                self._set(lines[after], 0)
            else:
                self.digests[line] = added[line]
                following[after].append(line)
        rest = (each for at, line in enumerate(lines) for each in (line, *following.get(at, ())))
        return [*following[-1], *rest]

    def _agents_removals(self, lines: Collection[int]) -> dict[int, int]:
        """If agents had removed all these lines before, as when a stash is popped, their marks."""
        found = {
            line: removal
            for line, removal in zip(self.log[::2], self.log[1::2], strict=True)
            if line in lines and removal and self.step_of(removal).is_agents
        }
        return found if len(found) == len(lines) else {}

    def _latest_twins(self, lines: list[int]) -> list[int]:
        """The places of the removed lines, but for those that a later copy stands for."""
        kept: list[int] = []
        for at, line in enumerate(lines):
            if line not in self.removed:
                continue
            if kept and kept[-1] == at - 1 and self._is_copy(line, lines[at - 1]):
                if self.removed[line] < self.removed[lines[at - 1]]:
                    continue
                kept.pop()
            kept.append(at)
        return kept

    def _is_copy(self, line: int, of: int) -> bool:
        """Whether an agent wrote `line` again, after `of` had been removed."""
        return self.digests[line] == self.digests[of] and 0 < self.removed.get(of, 0) < line

    def _take_over(
        self, number: int, lines: list[int], gone: dict[int, int], is_whole: bool
    ) -> None:
        """Whoever rewrites an agent's lines answers for the lines that those had replaced.

        That covers what lay inside the edit, and a single line that an edited one stood in for.
        A larger deletion beside the edit stays the agent's.
        """
        if self.versions[number].step.author == TURNTREE and not is_whole:
            return
        places = [at for at, line in enumerate(lines) if line in gone]
        taken = lines if is_whole else lines[places[0] : places[-1]] if places else []
        if places and not is_whole:
            before, later = lines[: places[0]], lines[places[0]]
            counts = Counter(version_of(self.removed[line]) for line in before)
            for line in reversed(before):
                by = version_of(self.removed[line])
                is_pair = by == version_of(later) and counts[by] == 1
                if not (is_pair or self._is_copy(later, line)):
                    break
                taken.append(later := line)
        for line in taken:
            if line in self.removed and self.step_of(self.removed[line]).is_agents:
                self._set(line, removal(number))


def begin(version: Version, lines: list[bytes]) -> FileHistory:
    version.opaque = is_opaque(lines)
    return FileHistory([version], [addition(0, n) for n in range(len(lines))])
