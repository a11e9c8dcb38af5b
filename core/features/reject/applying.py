"""Taking a rejection's lines out of the files as they are now."""

import asyncio
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...db.checkpoints import head_of
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...model.errors import RefusedError
from ...model.quotes import QuotedChange
from ...model.records import Checkpoint
from ...model.rejections import RejectedHunk, Rejection
from ...model.reports import Restoration, Skipped
from ...objects.snapshots import entry_at
from ...text import legible_name
from ...workspace.folder import Target
from ..restore import previews
from ..restore.intent import Intent, Options
from ..restore.restoring import perform
from ..revert.steps import as_file
from ..review.reviewer import Reviewer
from ..sharing.gate.paths import PrivatePaths
from .placing import NewVersion, Placement, taken_name
from .quoting import quote_changes

MOST_QUOTED = 200
"""No notice has room for the words of more changes."""


class TurnRunningError(RefusedError):
    """An agent is in a turn, so the rejection must wait."""


def running_turn(engine: Engine, worker: FolderWorker) -> str | None:
    return previews.blocker(engine, worker, only_turns=True)


def kept_words(kept: tuple[Skipped, ...], most: int = 3) -> str:
    more = f", and {len(kept) - most:,} more" if len(kept) > most else ""
    return ", ".join(f"{legible_name(each.path)} ({each.reason})" for each in kept[:most]) + more


async def apply_rejection(
    engine: Engine, worker: FolderWorker, rejection: Rejection, options: Options
) -> Restoration:
    """Raises `TurnRunningError` during a turn, unless it is a preview or forced."""
    reviewer = Reviewer(engine.reader, worker.store, worker.id, engine.home.review_cache(worker.id))
    work = _Rejecting(engine, worker, rejection, options, reviewer)
    head = head_of(engine.reader, worker.id)
    if head and head.snapshot:  # the slow part, before the lock that hooks wait for
        await asyncio.to_thread(work.reviewer.refresh, head.snapshot)
    outcome = await perform(engine, worker, work.intend, options)
    kept, warnings = (*outcome.kept, *work.kept), (*outcome.warnings, *work.warnings())
    return replace(outcome, kept=kept, warnings=warnings, rejection=rejection.id)


@dataclass
class _Rejecting:
    engine: Engine
    worker: FolderWorker
    rejection: Rejection
    options: Options
    reviewer: Reviewer
    kept: list[Skipped] = field(default_factory=list)
    quotes: list[QuotedChange] = field(default_factory=list)

    def intend(self) -> Intent:
        engine, worker, options = self.engine, self.worker, self.options
        if not (options.dry_run or options.force) and (turn := running_turn(engine, worker)):
            raise TurnRunningError(turn)
        if (head := head_of(engine.reader, worker.id)) is None:
            raise RefusedError("Nothing has been recorded in this folder.")
        return Intent(
            "reject",
            self.rejection.summary,
            head,
            self._files,
            is_merge=True,
            if_unchanged=self._if_unchanged,
            id=self.rejection.id,
            only_turns_block=True,
            rejected=self._quotes_of,
        )

    def warnings(self) -> list[str]:
        paused = previews.paused_in(self.engine.reader, self.worker.id)
        is_at_work = paused or (self.options.force and running_turn(self.engine, self.worker))
        return ["The agent is not told of this until its next prompt."] if is_at_work else []

    def _files(self, now: str) -> Target:
        reader, worker, store = self.engine.reader, self.worker, self.worker.store
        self.reviewer.refresh(now)
        lines = [each for hunk in self._unchanged_hunks() for each in hunk.lines]
        steps = (reader.find(Checkpoint, id) for id in {each.checkpoint for each in lines})
        bases = {step.base for step in steps if step and step.base}
        edits = self.reviewer.without(lines)
        with store.lock:  # stops a repack dropping the new objects before they are leased
            versions = [
                NewVersion(
                    each.path,
                    each.to_path,
                    as_file(entry_at(store, now, each.path)),
                    each.entry and replace(each.entry, blob=store.write_blob(each.data)),
                )
                for each in edits
            ]
            placement = Placement(reader, store, worker.id, worker.root, now)
            snapshot, paths = placement.place(versions, bases)
            self._lease = store.lease(snapshot)
        self.kept += [Skipped(*each) for each in placement.kept.items()]
        if not self.options.dry_run:
            self._quote(placement.placed)
        return Target(snapshot, paths)

    def _unchanged_hunks(self) -> list[RejectedHunk]:
        """Taking out what is left of a rewritten hunk would mix its old lines with its new."""
        unchanged, self.kept = [], []
        for hunk in self.rejection.hunks:
            if self.reviewer.has_lost_its_name(hunk.lines, hunk.session):
                self.kept.append(Skipped(hunk.path, taken_name(hunk.path)))
            elif self.reviewer.count_shown(hunk.lines, hunk.session) != hunk.size:
                reason = f"the hunk at line {hunk.line} was changed or accepted meanwhile"
                self.kept.append(Skipped(hunk.path, reason))
            elif hunk.session and self.reviewer.is_built_on(hunk.lines):
                reason = f"another session has rewritten part of the hunk at line {hunk.line}"
                self.kept.append(Skipped(hunk.path, reason))
            else:
                unchanged.append(hunk)
        return unchanged

    def _quote(self, placed: list[NewVersion]) -> None:
        worker = self.worker
        private = PrivatePaths(worker.root, worker.settings.latest().recording.keep)
        for path, to_path, old, new in placed:
            hidden = len(self.quotes) > MOST_QUOTED or any(e and e.private for e in (old, new))
            hidden = hidden or any(map(private.is_sensitive, {path, to_path}))
            self.quotes += quote_changes(worker.store, (path, to_path), old, new, hidden)

    def _quotes_of(self, preview: Restoration) -> tuple[QuotedChange, ...]:
        changed = {each.path for each in preview.changes}
        return tuple(each for each in self.quotes if each.path in changed)

    def _if_unchanged(self, preview: Restoration, _dry_run: bool) -> RefusedError:
        if kept := (*preview.kept, *self.kept):
            return RefusedError(f"Nothing was changed. Kept: {kept_words(kept)}.")
        return RefusedError("There is nothing to reject: the files do not hold that change.")
