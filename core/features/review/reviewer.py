"""A folder's review, kept up to date from the database. It runs in clients, and in threads."""

import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from ...db import review as queries
from ...db.reader import Reader
from ...db.rejections import waiting_rejections
from ...model.authors import TURNTREE
from ...model.errors import NotFoundError
from ...model.files import Hunk
from ...model.records import Run, Status, new_id
from ...model.review import ChangedLines, ChosenHunk, Part, ReviewFile, ReviewHunk
from ...objects.git_lines import GitLines
from ...objects.snapshots import blob_at
from ...objects.store import ObjectStore
from . import cache, choosing, patches, separation
from .committed import made_by_commit
from .contents import Content, Contents
from .file_history import FileHistory, Step
from .marks import EXISTENCE, version_of
from .naming import marks_of, names_of
from .pending import PendingFile, PendingHunk, pending_in, pending_test
from .rejection import FileEdit, is_built_on, without
from .replay import Replay
from .separation import Batch, Committed, Selection

SAVE_AFTER = 16
"""How many checkpoints are replayed before the cache is written again."""

Rest = ParamSpec("Rest")
Result = TypeVar("Result")
_Listed = tuple[PendingFile, ReviewFile]


def _locked(
    method: Callable[Concatenate["Reviewer", Rest], Result],
) -> Callable[Concatenate["Reviewer", Rest], Result]:
    @wraps(method)
    def call(self: "Reviewer", /, *rest: Rest.args, **named: Rest.kwargs) -> Result:
        with self.lock:
            return method(self, *rest, **named)

    return call


class Reviewer:
    def __init__(self, reader: Reader, store: ObjectStore, folder: str, saved: Path) -> None:
        self.lock, self.folder = threading.RLock(), folder
        self._reader, self._contents, self._cache = reader, Contents(store), saved
        self._recorded = self._now = Replay(self._contents, [], None)
        self._seq, self._fingerprint, self._unsaved = 0, "", 0
        self._acceptances: dict[str, ChangedLines] = {}
        self._by_path: dict[str, list[ChangedLines]] = defaultdict(list)
        self._accepted: dict[int, set[int]] = {}
        self._listed: dict[int, dict[str | None, _Listed | None]] = defaultdict(dict)
        """`_accepted` and `_listed` remember results, by a history's number."""
        self._prompts: dict[str | None, str] = {None: ""}

    @property
    def snapshot(self) -> str | None:
        """The files that the review is of."""
        return self._now.snapshot

    @_locked
    def refresh(self, snapshot: str) -> None:
        """Catch up with the database, and then with files that no checkpoint may hold yet."""
        stale = set(self._now.changed)
        self._catch_up()
        self._now = self._recorded.with_unrecorded(snapshot)
        self._forget(stale | self._recorded.changed | self._now.changed)
        self._recorded.changed.clear()
        self.read_acceptances()

    @_locked
    def read_acceptances(self) -> None:
        known, stored = self._acceptances, set(queries.acceptance_ids(self._reader, self.folder))
        changed = [known.pop(each) for each in known.keys() - stored]
        for lines in changed:
            self._by_path[lines.path].remove(lines)
        for each in queries.acceptances(self._reader, stored - known.keys()):
            known[each.id] = each.lines
            self._by_path[each.lines.path].append(each.lines)
            changed.append(each.lines)
        self._forget({n for lines in changed for n in self._now.once_at(lines.path)})

    @_locked
    def assume_accepted(self, lines: Sequence[ChangedLines]) -> None:
        """Until acceptances are next read."""
        for each in lines:
            self._acceptances[new_id()] = each
            self._by_path[each.path].append(each)
        self._forget({n for each in lines for n in self._now.once_at(each.path)})

    @_locked
    def files(self, session: str | None = None) -> list[ReviewFile]:
        return [file for _, file in self._all(session)]

    @_locked
    def hunks(self, file: ReviewFile, session: str | None = None) -> list[Hunk]:
        return patches.hunks_of(self._contents, self._pending_of(file, session))

    @_locked
    def texts(self, file: ReviewFile, session: str | None = None) -> tuple[bytes, bytes]:
        old, new = patches.sides(self._contents, self._pending_of(file, session))
        return b"".join(old), b"".join(new)

    @_locked
    def whole_texts(self, file: ReviewFile, session: str | None) -> tuple[bytes | None, bytes]:
        return patches.whole_sides(self._contents, self._pending_of(file, session))

    @_locked
    def select(
        self,
        paths: Sequence[str] = (),
        parts: Sequence[Part] = (),
        session: str | None = None,
        leaving: Iterable[ChangedLines] = (),
    ) -> tuple[ChangedLines, ...]:
        """Name the pending lines of these files or folders and parts, or else all of them."""
        by_file: dict[int, tuple[FileHistory, set[int]]] = {}
        for file, _, marks, _ in self._choose(paths, parts, session, leaving):
            by_file.setdefault(id(file), (file.history, set()))[1].update(marks)
        return tuple(name for each in by_file.values() for name in names_of(*each))

    @_locked
    def select_hunks(
        self,
        paths: Sequence[str],
        parts: Sequence[Part],
        session: str | None,
        leaving: Iterable[ChangedLines] = (),
    ) -> list[ChosenHunk]:
        """As `select`, but hunk by hunk."""
        return [
            ChosenHunk(
                path=file.path,
                hunk=self._describe_hunk(file.history, hunk),
                lines=tuple(names_of(file.history, marks)),
                size=len(marks.intersection(hunk.shown)),
                by_id=by_id,
            )
            for file, hunk, marks, by_id in self._choose(paths, parts, session, leaving)
        ]

    @_locked
    def has_lost_its_name(self, lines: Iterable[ChangedLines], session: str | None) -> bool:
        """Whether these are of a deleted file, in whose place someone else has put another."""
        for number, marks in self._marks_of(lines).items():
            history = self._now.histories[number]
            deleted = any(not history.versions[version_of(mark)].entry.blob for mark in marks)
            if deleted and history.now.entry.blob:
                maker = history.step_of(next(history.changes_of(EXISTENCE), (0,))[0])
                is_own = maker.is_agents and session in (None, maker.author)
                if not is_own and maker.author != TURNTREE:
                    return True
        return False

    @_locked
    def is_built_on(self, lines: Iterable[ChangedLines]) -> bool:
        """Whether another session has rewritten lines that came with these, or in their place."""
        marks = self._marks_of(lines).items()
        return any(is_built_on(self._now.histories[number], own) for number, own in marks)

    @_locked
    def count_shown(self, lines: Iterable[ChangedLines], session: str | None) -> int:
        """How many of these changes the review shows now."""
        return sum(
            len(marks.intersection(hunk.shown))
            for number, marks in self._marks_of(lines).items()
            if (listed := self._one(number, session))
            for hunk in listed[0].hunks
        )

    @_locked
    def without(self, lines: Iterable[ChangedLines]) -> list[FileEdit]:
        """The files less those of these changes that are still pending."""
        edits = (
            without(self._contents, self._now.histories[n], marks - self._accepted_in(n))
            for n, marks in self._marks_of(lines).items()
        )
        return sorted(filter(None, edits), key=lambda edit: edit.path)

    @_locked
    def hunks_with(self, lines: Iterable[ChangedLines], session: str | None = None) -> list[str]:
        """The ids of the hunks that show any of these changes."""
        return [
            hunk.id
            for number, marks in self._marks_of(lines).items()
            if (listed := self._one(number, session))
            for hunk in listed[0].hunks
            if not marks.isdisjoint(hunk.shown)
        ]

    @_locked
    def paths(self) -> list[str]:
        """Every name of every file that an agent has changed."""
        return sorted({each.path for history in self._now.histories for each in history.versions})

    @_locked
    def changed_since(self, seq: int, session: str | None) -> set[str]:
        """The files that agents, or this session, have changed in later checkpoints."""
        return {
            history.now.path
            for history in self._now.histories
            for step in (each.step for each in history.versions)
            if step.is_agents and step.seq > seq and session in (None, step.author)
        }

    def waiting_lines(self) -> list[ChangedLines]:
        waiting = waiting_rejections(self._reader, self.folder)
        return [lines for rejection in waiting for hunk in rejection.hunks for lines in hunk.lines]

    @_locked
    def separate(
        self, selection: Selection, committed: Committed, left_out: Container[str] = ()
    ) -> list[Batch]:
        def exists(path: str) -> bool:
            return bool(self.snapshot and blob_at(self._contents.store, self.snapshot, path))

        rejected = self._marks_of(self.waiting_lines())
        every = [
            (each, selection.test(each, self._accepted_in(n), rejected.get(n, ())))
            for n, each in enumerate(self._now.histories)
            if each.now.path not in left_out
        ]
        return separation.separate(
            self._contents, every, selection, committed, exists, self._prompt
        )

    @_locked
    def accept_committed(
        self, path: str, before: Content | None, after: Content | None, made_before: str
    ) -> tuple[ChangedLines, ...]:
        """The pending changes, recorded before that time, that a commit made to this path."""
        found: list[ChangedLines] = []
        for number in self._now.once_at(path):
            history = self._now.histories[number]
            if history.now.path == path or (after is None and not history.now.entry.blob):
                is_pending = pending_test(history, self._accepted_in(number), None)
                marks = made_by_commit(self._contents, history, before, after)
                own = (m for m in marks if is_pending(m) and history.step_of(m).at <= made_before)
                found += names_of(history, own)
        return tuple(found)

    def _choose(
        self,
        paths: Sequence[str],
        parts: Sequence[Part],
        session: str | None,
        leaving: Iterable[ChangedLines],
    ) -> Iterator[choosing.Chosen]:
        chosen = choosing.choose([file for file, _ in self._all(session)], paths, parts)
        left = {id(self._now.histories[n]): own for n, own in self._marks_of(leaving).items()}
        return choosing.leave_out(chosen, left)

    def _catch_up(self) -> None:
        reader, folder = self._reader, self.folder
        if self._fingerprint != queries.fingerprint(reader, folder, self._seq):
            saved = cache.load(self._cache)
            if not saved or saved.fingerprint != queries.fingerprint(reader, folder, saved.seq):
                saved = cache.SavedReplay(0, "", None, [])
            self._recorded = Replay(self._contents, saved.histories, saved.snapshot)
            self._seq, self._accepted, self._prompts = saved.seq, {}, {None: ""}
            self._listed.clear()
        newer, fingerprint = queries.recorded_since(reader, folder, self._seq)
        after_git = GitLines(self._contents.store).checkpoints() if newer else set()
        self._fingerprint = ""  # so that a replay that fails is not continued
        for each in newer:
            self._recorded.apply(each, each.id in after_git)
            self._seq = each.seq
        self._fingerprint, self._unsaved = fingerprint, self._unsaved + len(newer)
        if self._unsaved >= SAVE_AFTER:
            replay, self._unsaved = self._recorded, 0
            saved = cache.SavedReplay(self._seq, fingerprint, replay.snapshot, replay.histories)
            cache.save(self._cache, saved)

    def _forget(self, numbers: set[int]) -> None:
        for number in numbers:
            self._accepted.pop(number, None)
            self._listed.pop(number, None)

    def _marks_of(self, lines: Iterable[ChangedLines]) -> dict[int, set[int]]:
        by_history = defaultdict(list)
        for each in lines:
            for number in self._now.once_at(each.path):
                by_history[number].append(each)
        return {n: marks_of(self._now.histories[n], own) for n, own in by_history.items()}

    def _accepted_in(self, number: int) -> set[int]:
        if number not in self._accepted:
            history = self._now.histories[number]
            paths = {version.path for version in history.versions}
            names = [each for path in paths for each in self._by_path.get(path, ())]
            self._accepted[number] = marks_of(history, names) if names else set()
        return self._accepted[number]

    def _all(self, session: str | None) -> list[_Listed]:
        every = (self._one(number, session) for number in range(len(self._now.histories)))
        return sorted(filter(None, every), key=lambda listed: listed[1].path)

    def _one(self, number: int, session: str | None) -> _Listed | None:
        known = self._listed[number]
        if session not in known:
            history = self._now.histories[number]
            file = pending_in(history, pending_test(history, self._accepted_in(number), session))
            known[session] = (file, self._describe(file)) if file else None
        return known[session]

    def _pending_of(self, file: ReviewFile, session: str | None) -> PendingFile:
        for number in self._now.once_at(file.path):
            if (listed := self._one(number, session)) and listed[1].hunks == file.hunks:
                return listed[0]
        raise NotFoundError(choosing.CHANGED_SINCE)

    def _describe(self, file: PendingFile) -> ReviewFile:
        now, old = file.history.now, replace(file.mode.entry, blob=None)
        return ReviewFile(
            path=file.path,
            status=file.status,
            old_path=file.named.path if file.status is Status.RENAMED else None,
            old=None if file.status is Status.ADDED else old,
            new=now.entry if now.entry.blob else None,
            hunks=tuple(self._describe_hunk(file.history, hunk) for hunk in file.hunks),
            binary=file.binary,
            generated=now.generated,
        )

    def _describe_hunk(self, history: FileHistory, hunk: PendingHunk) -> ReviewHunk:
        steps = [history.versions[n].step for n in sorted({version_of(m) for m in hunk.shown})]
        rows = [] if hunk.summary else hunk.rows
        added = sum(row.sign == "+" for row in rows)
        return ReviewHunk(
            id=hunk.id,
            line=rows[0].new + 1 if rows else 1,
            added=added,
            removed=len(rows) - added,
            checkpoints=tuple(dict.fromkeys(step.checkpoint for step in steps)),
            prompts=tuple(filter(None, dict.fromkeys(map(self._prompt, steps)))),
            sessions=tuple(dict.fromkeys(step.author for step in steps)),
            uncertain=any(step.uncertain for step in steps),
            summary=hunk.summary,
        )

    def _prompt(self, step: Step) -> str:
        if step.run not in self._prompts:
            run = self._reader.find(Run, step.run)
            self._prompts[step.run] = run.prompt if run else ""
        return self._prompts[step.run]
