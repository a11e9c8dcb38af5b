"""Bringing the histories of a folder's files up to date, one snapshot after another.

Snapshots follow in the order that the folder had them, whichever branch they are on. A file gets a
history when an agent first changes it.
"""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from ...db.review import Recorded
from ...model.authors import GIT, OUTSIDE
from ...model.files import Entry, EntryKind
from ...objects.git_lines import DELETED, GitLines, digest
from ...objects.renames import find_renames
from ...objects.snapshots import Difference
from ...workspace.ignored_files import differences_between
from .contents import Contents
from .file_history import FileHistory, Step, Version, begin
from .generated import is_generated
from .git_share import GitShare
from .rejection import replay_rejection

_NO_FILE = Entry(EntryKind.FILE)
_OUTSIDE = Step(OUTSIDE)
_LAYOUT = b" \t\r\n\"',;()"


class Replay:
    def __init__(
        self, contents: Contents, histories: list[FileHistory], snapshot: str | None
    ) -> None:
        self._contents, self._store = contents, contents.store
        self.histories, self.snapshot = histories, snapshot
        self.changed: set[int] = set()
        """The places in `histories` of those that have changed since the caller cleared this."""
        self._shared: set[int] = set()
        self._applying: Recorded | None = None
        self._by_path: dict[str, list[int]] = defaultdict(list)
        for number, history in enumerate(histories):
            for path in {version.path for version in history.versions}:
                self._by_path[path].append(number)

    def with_unrecorded(self, snapshot: str) -> "Replay":
        """A copy that goes on to files which no checkpoint holds yet."""
        ahead = Replay(self._contents, [], self.snapshot)
        ahead.histories, ahead._shared = list(self.histories), set(range(len(self.histories)))
        ahead._by_path |= {path: list(numbers) for path, numbers in self._by_path.items()}
        ahead._advance(snapshot, lambda _: _OUTSIDE)
        return ahead

    def once_at(self, path: str) -> list[int]:
        return self._by_path.get(path, [])

    def apply(self, recorded: Recorded, after_git: bool) -> None:
        def step_of(path: str) -> Step:
            author, uncertain, run = recorded.authors.get(path, recorded.usual_author)
            folded = bool(recorded.folded)
            return Step(author, recorded.id, run, recorded.seq, recorded.at, uncertain, folded)

        def before(path: str) -> Step:
            step = step_of(path)
            return _OUTSIDE if step.is_agents else step

        self._applying = recorded
        if recorded.base:
            self._advance(recorded.base, before)
        from_git = GitLines(self._store).load(recorded.id) if after_git else None
        self._advance(recorded.snapshot, step_of, from_git)

    def _advance(
        self, snapshot: str, step_of: Callable[[str], Step], from_git: set[bytes] | None = None
    ) -> None:
        previous, self.snapshot = self.snapshot, snapshot
        if previous in (None, snapshot):
            return
        steps: dict[str, Step] = {}
        differences = [
            Difference(each.path, _file(each.old), _file(each.new), each.skipped, each.existed)
            for each in differences_between(self._store, previous, snapshot)
            if _file(each.old) or _file(each.new)
        ]
        for each in differences:
            # A file that only came into the recording, or left it, is nobody's change.
            steps[each.path] = _OUTSIDE if each.skipped or each.existed else step_of(each.path)
        differences = self._move_back(differences, steps)
        by_git = {
            path
            for path, step in (steps.items() if from_git else ())
            if step.author == GIT or digest(path, how=DELETED) in (from_git or ())
        }
        sources = self._renames(differences, steps, by_git)
        moved = set(sources.values())
        old = {each.path: each.old for each in differences}
        # Removals come first, since a file that comes back may do so under an earlier name.
        for each in sorted(differences, key=lambda each: each.new is not None):
            if each.path not in moved:
                source, step = sources.get(each.path, each.path), steps[each.path]
                number = self._history_of(source, old[source], each, step)
                if number is None:
                    continue
                if source != each.path and source in by_git:
                    self._change(number, each.path, old[source], replace(step, author=GIT))
                self._change(number, each.path, each.new, step, from_git)

    def _move_back(self, differences: list[Difference], steps: dict[str, Step]) -> list[Difference]:
        """Apply the renames that are only being undone, and return the other differences.

        A diff alone would miss those whose names have changed hands.
        """
        changed = {each.path for each in differences if each.old}
        moves: dict[str, int] = {}
        for each in differences:
            for number in self.once_at(each.path) if not steps[each.path].is_agents else ():
                history = self.histories[number]
                now = history.now
                is_away = now.entry.blob and now.path != each.path and now.path in changed
                if each.new and is_away and history.find(each.path, each.new) is not None:
                    changed.remove(now.path)
                    moves[each.path] = number
                    break
        if not moves:
            return differences
        rest = []
        for each in differences:
            old = each.old if each.path in changed else None
            if each.path in moves and old and (holder := self._holder(each.path)) is not None:
                self._change(holder, each.path, None, steps[each.path])
            elif each.path not in moves and (old or each.new):
                rest.append(replace(each, old=old))
        for each in differences:
            if each.path in moves:
                self._change(moves[each.path], each.path, each.new, steps[each.path])
        return rest

    def _holder(self, path: str) -> int | None:
        """The history of the file that has this name now."""
        for number in self.once_at(path):
            if (now := self.histories[number].now).path == path and now.entry.blob:
                return number
        return None

    def _renames(
        self, differences: list[Difference], steps: dict[str, Step], by_git: set[str]
    ) -> dict[str, str]:
        """Each new name's old one. A file that git moves may be changed by the same step."""
        removed = {
            each.path: each.old
            for each in differences
            if each.old and not (each.new or each.skipped)
            if steps[each.path].is_agents or self.once_at(each.path) or each.path in by_git
        }
        added = {
            each.path: each.new
            for each in (differences if removed else ())
            if each.new and not (each.old or each.existed)
            if not (steps[each.path].is_agents and self._absent(each.path, by_agent=True))
        }
        found = find_renames(self._store, removed, added)
        return {
            new: old
            for new, old in found.items()
            if steps[new].is_agents == steps[old].is_agents or old in by_git
        }

    def _absent(self, path: str, by_agent: bool = False) -> list[int]:
        """The histories of files that once had this name, and no longer exist."""
        return [
            number
            for number in self.once_at(path)
            if not (now := self.histories[number].now).entry.blob
            if not by_agent or (now.path == path and now.step.is_agents)
        ]

    def _history_of(
        self, path: str, old: Entry | None, change: Difference, step: Step
    ) -> int | None:
        if old:
            if (holder := self._holder(path)) is not None:
                return holder
        else:
            absent = self._absent(path)[::-1]
            if change.new and not step.is_agents:
                for number in absent:
                    if self.histories[number].find(path, change.new) is not None:
                        return number
            for number in absent:
                if self.histories[number].now.path == path:
                    return number
        if not step.is_agents:
            return None
        first = Version(path, old or _NO_FILE, _OUTSIDE, previous=-1)
        self.histories.append(begin(first, self._contents.lines(first.entry)))
        self._by_path[path].append(len(self.histories) - 1)
        return len(self.histories) - 1

    def _change(
        self,
        number: int,
        path: str,
        new: Entry | None,
        step: Step,
        from_git: set[bytes] | None = None,
    ) -> None:
        if number in self._shared:
            self._shared.remove(number)
            self.histories[number] = self.histories[number].copy()
        history = self.histories[number]
        self.changed.add(number)
        if number not in self._by_path[path]:
            self._by_path[path].append(number)
        entry = new or replace(history.now.entry, blob=None)
        old, lines = self._contents.lines(history.now.entry), self._contents.lines(entry)
        if step.author == OUTSIDE:
            step = self._formatter(history.now.step, old, lines) or step
        version = Version(path, entry, step, history.current)
        version.generated = is_generated(path, lines or old)
        git = GitShare(path, from_git) if from_git else None
        if git and git.is_own_merge and (same := history.find(path, entry)):
            history.return_to(same, replace(step, author=GIT))
        elif step.is_agents:
            history.edit(version, old, lines, git)
        elif replay_rejection(self._contents, history, version):
            pass
        elif (same := history.find(path, entry)) is not None:
            history.return_to(same, step)
        else:
            history.edit(version, old, lines)

    def _formatter(self, last: Step, old: list[bytes], new: list[bytes]) -> Step | None:
        """A formatter that an agent's edit set off can finish after the step has been recorded.

        Counted as the user's, its changes would take the agent's lines out of the review.
        """
        recorded = self._applying
        if not (recorded and last.run and last.run == recorded.during and last.is_agents):
            return None
        was, now = (b"".join(side).translate(None, _LAYOUT) for side in (old, new))
        if old == new or was != now:
            return None
        return replace(last, checkpoint=recorded.id, at=recorded.at, uncertain=True)


def _file(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.blob else None
