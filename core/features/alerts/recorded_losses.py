"""The recorded files that a step destroyed, where git has no copy and they were not its own."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from ...db.changes import changes_to
from ...db.reader import Reader
from ...engine.authorship import Author
from ...model.authors import GIT
from ...model.files import EntryKind, FileChange
from ...model.records import Change, Status
from ...objects.diff import HUGE, content, file_changes, size
from ...objects.snapshots import blob_at
from ...objects.store import ObjectStore
from .commands import Commands
from .git_losses import GitAfterStep, is_among
from .step import Destroyed, Step, Verb, is_disposable

_EMPTY = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_WORDS, _LINES, _KEYS = rb"\w+", rb"\S[^\r\n]*", rb"(?m)^\W*(?:export )?(\w+)"


def may_destroy(change: FileChange, commands: Commands) -> bool:
    """A first test, which reads no file. An ordinary edit does not pass it."""
    old, new = change.old, change.new
    if not (old and old.kind is EntryKind.FILE) or old.blob == _EMPTY:
        return False
    if change.status not in (Status.REMOVED, Status.MODIFIED) or is_disposable(change.path):
        return False
    if not new or new.blob == _EMPTY or old.private or commands.writes_whole(change.path):
        return True
    return commands.discards(change.path) or commands.writes_over(change.path)


@dataclass
class RecordedLosses:
    step: Step
    reader: Reader
    store: ObjectStore
    git: GitAfterStep

    def among(self, changes: list[FileChange]) -> Iterator[Destroyed]:
        step, start = self.step, self.step.turn_start
        rows = {row.path: row for row in self.reader.all(Change, checkpoint=step.checkpoint.id)}
        suspects = [
            (each, verb)
            for each in changes
            if self._is_steps(each, rows.get(each.path)) and (verb := self._verb(each))
        ]
        in_git = self.git.versions([each.path for each, _ in suspects]) if suspects else {}
        renames = cache(self._renames)
        for change, verb in suspects:
            assert change.old and change.old.blob
            path, blob, known = change.path, change.old.blob, in_git.get(change.path, set())
            if self._is_in(blob, known):
                continue
            is_rewritten = not change.old.private and step.commands.writes_whole(path)
            if verb is Verb.OVERWROTE and is_rewritten and known:
                continue  # an ordinary way to edit a file that git tracks
            if verb is Verb.DISCARDED and not (change.new and self._is_in(change.new.blob, known)):
                continue
            earlier = self._before_own_changes(path, blob, renames)
            if not any(each is None or self._is_in(each, known) for each in earlier):
                flags = ("--uncertain",) if path in rows and rows[path].uncertain else ()
                then = blob_at(self.store, start.snapshot, path) if start and start.snapshot else ""
                yield Destroyed(verb, path, flags, predates_turn=then == blob)

    def _is_steps(self, change: FileChange, row: Change | None) -> bool:
        if row is None:  # it is as in the checkpoint before, so someone changed it in between
            return bool(change.new) or not os.path.lexists(self.step.root / change.path)
        if row.author != self.step.checkpoint.session or row.status is Status.SKIPPED:
            return False
        return not self.step.commands.may_be_users(change.path, row.uncertain)

    def _verb(self, change: FileChange) -> Verb | None:
        step, path = self.step, change.path
        assert change.old
        if not change.new:
            return None if step.commands.only_moves else Verb.DELETED
        if change.new.blob == _EMPTY:
            return Verb.EMPTIED
        if change.old.private:
            # An edit changes a few values. A copy of a template keeps only the keys.
            is_replaced = self._loses_most(
                change, _LINES if step.commands.writes_over(path) else _KEYS
            )
            return Verb.OVERWROTE if is_replaced else None
        if step.commands.discards(path):
            return Verb.DISCARDED
        is_written = step.commands.writes_over(path) or step.commands.writes_whole(path)
        is_replaced = is_written and self._loses_most(change, _WORDS)
        return Verb.OVERWROTE if is_replaced and not path.endswith(".log") else None

    def _loses_most(self, change: FileChange, parts: bytes) -> bool:
        if size(self.store, change.old) > HUGE or size(self.store, change.new) > HUGE:
            return size(self.store, change.new) < size(self.store, change.old) / 2
        old, new = (
            set(re.findall(parts, content(self.store, e))) for e in (change.old, change.new)
        )
        return len(old & new) < len(old) / 2

    def _is_in(self, blob: str | None, known: set[str]) -> bool:
        if not (blob and known):
            return False
        return blob in known or is_among(self.store.read_blob(blob), known)

    def _before_own_changes(
        self, path: str, blob: str, renames: Callable[[str, str], dict[str, str]]
    ) -> Iterator[str | None]:
        """The versions from which the agent alone led to this one. None means that it made it.

        Where git throws work away, only this turn's is the agent's own to lose. An edit tool
        may rewrite what any agent made.
        """
        is_rewritten = self.step.commands.writes_whole(path)
        checkpoint, start = self.step.checkpoint, self.step.turn_start
        since = start.seq if start and self.step.commands.discards(path) else 0
        for each in changes_to(self.reader, checkpoint.project, path, checkpoint.seq - 1):
            base = each.base or each.previous
            if not (base and each.snapshot) or blob_at(self.store, each.snapshot, path) != blob:
                continue  # as on another branch
            by_an_agent = is_rewritten and Author(each.author).is_session
            if each.seq <= since or not (by_an_agent or each.author in (checkpoint.session, GIT)):
                return
            before = blob_at(self.store, base, path)
            if before is None and each.status is not Status.ADDED:
                return  # it was there, and was not recorded
            yield before or renames(base, each.snapshot).get(path)
            if before is None:
                return
            blob = before

    def _renames(self, old: str, new: str) -> dict[str, str]:
        """The earlier blob of each file that was moved, by its new path."""
        moved = (each for each in file_changes(self.store, old, new) if each.old_path)
        return {each.path: each.old.blob for each in moved if each.old and each.old.blob}
