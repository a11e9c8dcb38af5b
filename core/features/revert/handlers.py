"""The handler for revert and pick."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...db.checkpoints import head_of
from ...db.reader import Reader
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.working_folder import WorkingFolder
from ...guard.selection import Choice
from ...guard.wanted import Wanted
from ...model.errors import ConflictError, RefusedError, only_uncertain
from ...model.guarded_groups import nothing_brought_back
from ...model.records import Checkpoint, Kind, short
from ...model.reports import Extent, Resolution, Restoration, Skipped, Transfer
from ...protocol.requests import Call, Routes
from ...text import legible_name, plural, some
from ...workspace.coverage import ancestors, is_under
from ...workspace.folder import Target
from ...workspace.names import folding_of
from ..restore.guarded import GuardedIntent, check_outside, logged_among
from ..restore.handlers import entries_with_hunks
from ..restore.intent import Intent, Options
from ..restore.restoring import perform
from .git import GitWork, git_work
from .guarded import guarded_work
from .ranges import changed_outside, diff_of, with_edits
from .replay import Replay, with_hunks
from .requests import RevertOrPick
from .steps import PathChange, Work, chained

routes = Routes[Engine]()

MAY_BE_YOURS = "the change may be yours"
PARTLY_YOURS = "some of its changes may be yours, and those stay"


@RevertOrPick.handler(routes)
async def revert_or_pick(engine: Engine, request: RevertOrPick, call: Call) -> Restoration:
    async def begin(folder: WorkingFolder) -> asyncio.Future[Checkpoint]:
        await folder.look(full=True, progress=call.progress)
        return engine.checkpoint(folder, None, Kind.MANUAL, "Before a pick")

    worker = await engine.folders.at(call.root)
    if request.request.kind == "pick" and head_of(engine.reader, worker.id) is None:
        await (await worker.request(begin))  # only a worktree of it has been recorded
    merge = _Merge(engine.reader, worker, request.request, request.dry_run)

    async def look(folder: WorkingFolder) -> GitWork | None:
        # The merge starts from the latest scan, so make it a full one.
        await folder.look(full=not request.dry_run, progress=call.progress)
        asked = request.request, merge.extent
        merge.guarded = await guarded_work(folder, *asked)
        return await asyncio.to_thread(git_work, engine.reader, folder.git, *asked)

    merge.git = await worker.request(look)
    options = Options(request.dry_run, request.force, request.env, call.progress)
    return merge.report(await perform(engine, worker, merge.intend, options))


@dataclass
class _Merge:
    reader: Reader
    worker: FolderWorker
    request: Transfer
    dry_run: bool
    work: Work = field(init=False)
    conflicts: dict[str, str] = field(default_factory=dict)
    taken: list[PathChange] = field(default_factory=list)
    held_back: set[str] = field(default_factory=set)
    """The paths whose uncertain changes are left out."""
    git: GitWork | None = None
    guarded: Wanted = field(default_factory=Wanted)
    has_recorded: bool = False
    """Whether the merge changes a recorded path, or conflicts."""
    is_diff: bool = False
    """Whether it takes all that a diff shows, and not one author's work."""

    @property
    def extent(self) -> Extent:
        is_turn = self.reader.get(Checkpoint, self.request.target).kind is Kind.TURN
        return self.request.extent or (Extent.TURN if is_turn else Extent.STEP)

    def intend(self) -> Intent:
        worker, request = self.worker, self.request
        reader, head = self.reader, head_of(self.reader, worker.id)
        checkpoint = reader.get(Checkpoint, request.target)
        if head is None:
            raise RefusedError("Nothing has been recorded in this folder.")
        extent, git = self.extent, self.git
        with_git = git.steps_with_files if git and request.git else []
        self.work = Work(reader, worker.store, folding_of(worker.root), with_git=with_git)
        if diff := diff_of(reader, request, head.project):
            self.work.gather_diff(checkpoint, diff)
            if left := next(filter(None, map(self.work.left.get, request.paths)), None):
                raise RefusedError(f"{legible_name(left.path)} stays as it is: {left.reason}.")
        else:
            self.work.gather(checkpoint, extent, head, backwards=request.kind == "revert")
        self.is_diff = diff is not None
        self._choose()
        has_files = self.taken or self.held_back or self.guarded.wishes or self.guarded.lost_folders
        if not (has_files or self._has_only_git()):
            hint = "It changed no files of its own."
            if self.is_diff:
                why = (f"{legible_name(e.path)}: {e.reason}." for e in self.work.left.values())
                hint = next(why, "The recorded files are the same on both sides.")
            elif self._elsewhere:
                hint = f"It changed only {some(self._elsewhere)}. Revert it there."
            elif checkpoint.run and extent is Extent.STEP:
                hint += " Try its whole turn."
            raise RefusedError(f"There is nothing to {request.kind} in {self.work.title}.", hint)
        chosen = (*request.paths, *request.ticked)
        what = legible_name(chosen[0]) if len(chosen) == 1 else plural(len(chosen), "path")
        has_edits = request.shown and request.shown.edits
        part = "part of " if request.hunks or request.ticked or has_edits else ""
        summary = f"{request.kind.capitalize()} {f'{part}{what} from ' if chosen else ''}"
        return Intent(
            request.kind,
            summary + self.work.title,
            head,
            self.files if has_files else None,
            is_merge=True,
            git=request.git,
            git_work=git.changes if git else None,
            guarded=self._guarded_intent(),
            if_unchanged=self._if_unchanged,
        )

    def _guarded_intent(self) -> GuardedIntent | None:
        request, wanted = self.request, self.guarded
        if not (wanted.wishes or wanted.lost_folders):
            return None
        named = [path for path in request.paths if path != "."]
        is_partial = bool(named or request.ticked) and "." not in request.paths
        asked = (*named, *request.guarded_ticked)
        choice = Choice(request.guarded, asked, is_partial, request.guarded_unticked)
        return GuardedIntent(lambda _: wanted, choice)

    def _if_unchanged(self, preview: Restoration, dry_run: bool) -> RefusedError | None:
        """A preview goes on if there is anything to offer, or any loss to show."""
        if self.has_recorded or (dry_run and (self._held_back_here or preview.guarded)):
            return None
        if self.git and self.git.plan.changes and self._has_only_git():
            return None
        if self._held_back_here:
            return only_uncertain(self._held_back_here)
        state = "do not hold" if self.request.kind == "revert" else "already hold"
        return nothing_brought_back(preview.guarded) or RefusedError(
            f"There is nothing to {self.request.kind}: the files {state} that change."
        )

    def _has_only_git(self) -> bool:
        """Whether a revert that changes no file goes on. A preview does, so as to offer git."""
        included = self.request.git or self.dry_run
        if self.git and (refusal := self.git.refusal(self.work.title, included)):
            raise refusal
        return bool(self.git and self.git.plan.changes)

    def _choose(self) -> None:
        """A revert takes an uncertain change if asked to, or if it is all that a named file has."""
        request, pieces, key = self.request, self.work.pieces, self.work.folding.key
        if request.kind == "pick" or request.uncertain:
            self.taken = chained(pieces)
            return
        certain = {key(path) for piece in pieces if not piece.uncertain for path in piece.paths}
        named = set(map(key, request.paths)) - certain
        files = {key(path) for piece in pieces if not piece.is_folder for path in piece.paths}
        around = {folder for path in named & files for folder in ancestors(path)}

        def is_taken(piece: PathChange) -> bool:
            if piece.is_folder:
                return not piece.uncertain or key(piece.after.path) in around
            return not piece.uncertain or not named.isdisjoint(map(key, piece.paths))

        self.taken = chained([piece for piece in pieces if is_taken(piece)])
        self.held_back = _paths(chained([piece for piece in pieces if not is_taken(piece)]))

    def files(self, now: str) -> Target:
        worker, request, store = self.worker, self.request, self.worker.store
        backwards = request.kind == "revert"
        pieces, key = self.taken, self.work.folding.key
        if backwards:
            pieces = [piece.reversed() for piece in reversed(pieces)]
        label = f"{request.kind} {short(request.target)}"
        # A preview shows both sides of a conflict that has yet to be decided.
        resolution = request.resolution or Resolution.MARKERS
        with store.lock:  # stops a repack dropping the new objects before they are leased
            replay = Replay(store, worker.root, now, resolution, label)
            if (chosen := {*request.paths, *request.ticked}) and "." not in chosen:
                chosen = {path for path in chosen if not self._is_outside(path)}
                known = {*self.held_back, *filter(logged_among(self.guarded, key), chosen)}
                pieces = replay.only(pieces, chosen, set(map(key, known)))
            if request.shown and request.shown.edits:
                pieces = [with_edits(store, pieces, request.shown, backwards)]
            if request.hunks and (pieces or not self.held_back):
                pieces = [with_hunks(store, pieces, request.hunks, backwards)]
            for piece in pieces:
                replay.apply(piece)
            snapshot, paths = replay.finish()
            target = Target(snapshot, paths)
            parts = entries_with_hunks(store, target, request.ticked, now, request.previewed)
            self._lease = store.lease(snapshot)
        self.conflicts = dict(sorted(replay.conflicts.items()))
        self.taken = pieces
        if self.conflicts and not (request.resolution or self.dry_run):
            raise ConflictError(self.conflicts)
        self.has_recorded = bool(paths or self.conflicts)
        return Target(snapshot, paths, parts) if self.has_recorded else Target(snapshot, paths)

    def _is_outside(self, path: str) -> bool:
        if not path.startswith("/"):
            return False
        is_logged = logged_among(self.guarded, self.work.folding.key)(path)
        return check_outside(path, is_logged, str(self.worker.root))

    @property
    def _held_back_here(self) -> list[str]:
        """Of `held_back`, those under the paths that were asked for."""
        key, asked = self.work.folding.key, self.request.paths
        under = set() if "." in asked else set(map(key, asked))
        return sorted(path for path in self.held_back if not under or is_under(key(path), under))

    @property
    def _elsewhere(self) -> list[str]:
        return self.work.elsewhere if self.request.kind == "revert" else []

    def report(self, outcome: Restoration) -> Restoration:
        taken = {path for piece in self.taken for path in piece.paths}
        left = {} if self.request.paths else self.work.left
        kept = {path: each for path, each in left.items() if path not in taken}
        for path in self._held_back_here:
            kept[path] = Skipped(path, PARTLY_YOURS if path in taken else MAY_BE_YOURS)
        doubted = _paths([piece for piece in self.taken if piece.uncertain])
        return replace(
            outcome,
            target=self.request.target,
            kept=(*outcome.kept, *kept.values()),
            warnings=(*outcome.warnings, *self._warnings(doubted, taken)),
            conflicts=tuple(self.conflicts),
            causes=self.conflicts,
            uncertain=tuple(sorted({*self._held_back_here, *doubted})),
            elsewhere=tuple(self._elsewhere),
        )

    def _warnings(self, doubted: set[str], taken: set[str]) -> Iterator[str]:
        of_diff = self.is_diff and self.request.kind == "revert"
        if of_diff and (yours := taken & changed_outside(self.reader, self.request, self.extent)):
            yield f"This may take out changes made outside the agent to {some(sorted(yours))}."
        if doubted:
            yield f"Someone else may have changed {some(sorted(doubted))} at the same time."
        if self._elsewhere:
            yield f"It changed {some(self._elsewhere)} too. Nothing is reverted there."
        if self.work.thinned:
            yield "Some of its steps are no longer stored, so their changes are left out."
        if self.work.inexact:
            yield "The agent was writing while this was recorded, so it may be inexact."
        if self.conflicts and self.request.resolution:
            how = {
                Resolution.MINE: "What is here stays",
                Resolution.THEIRS: f"The {self.request.kind} wins",
                Resolution.MARKERS: "Text gets conflict markers, and anything else stays,",
            }[self.request.resolution]
            yield f"{how} where they clash in {some(self.conflicts)}."


def _paths(pieces: list[PathChange]) -> set[str]:
    """The paths to name. A folder is left out if something in it is named."""
    paths = {path for piece in pieces for path in piece.paths}
    return paths - {folder for path in paths for folder in ancestors(path)}
