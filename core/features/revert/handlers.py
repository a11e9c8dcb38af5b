"""The handler for revert and pick."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...db.checkpoints import head_of
from ...db.reader import Reader
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...model.errors import ConflictError, RefusedError
from ...model.records import Checkpoint, Kind, short
from ...model.reports import Extent, Resolution, Restoration, Transfer
from ...protocol.requests import Call, Routes
from ...text import legible_name, plural, some
from ...workspace.folder import Target
from ...workspace.names import folding_of
from ..restore.handlers import entries_with_hunks
from ..restore.intent import Intent, Options
from ..restore.restoring import perform
from .replay import Replay, with_hunks
from .requests import RevertOrPick
from .steps import Work

routes = Routes[Engine]()


@RevertOrPick.handler(routes)
async def revert_or_pick(engine: Engine, request: RevertOrPick, call: Call) -> Restoration:
    worker = await engine.folders.at(call.root)
    merge = _Merge(engine.reader, worker, request.request, request.dry_run)
    if not request.dry_run:  # the merge starts from the latest scan, so make it a full one
        await worker.request(lambda folder: folder.look(full=True, progress=call.progress))
    options = Options(request.dry_run, request.force, progress=call.progress)
    return merge.report(await perform(engine, worker, merge.intend, options))


@dataclass
class _Merge:
    reader: Reader
    worker: FolderWorker
    request: Transfer
    dry_run: bool
    work: Work = field(init=False)
    conflicts: dict[str, str] = field(default_factory=dict)

    def intend(self) -> Intent:
        worker, request = self.worker, self.request
        reader, head = self.reader, head_of(self.reader, worker.id)
        checkpoint = reader.get(Checkpoint, request.target)
        if head is None:
            raise RefusedError("Nothing has been recorded in this folder.")
        extent = request.extent or (Extent.TURN if checkpoint.kind is Kind.TURN else Extent.STEP)
        line = (head, None) if request.kind == "revert" else (checkpoint, head)
        self.work = Work(reader, worker.store, folding_of(worker.root))
        self.work.gather(checkpoint, extent, *line)
        if not self.work.pieces:
            in_turn = checkpoint.run and extent is Extent.STEP
            raise RefusedError(
                f"There is nothing to {request.kind} in {self.work.title}.",
                "It changed no files of its own." + (" Try its whole turn." if in_turn else ""),
            )
        chosen = (*request.paths, *request.ticked)
        what = legible_name(chosen[0]) if len(chosen) == 1 else plural(len(chosen), "path")
        part = "part of " if request.hunks or request.ticked else ""
        summary = f"{request.kind.capitalize()} {f'{part}{what} from ' if chosen else ''}"
        return Intent(request.kind, summary + self.work.title, head, self.files, is_merge=True)

    def files(self, now: str) -> Target:
        worker, request, store = self.worker, self.request, self.worker.store
        backwards = request.kind == "revert"
        pieces = self.work.pieces
        if backwards:
            pieces = [piece.reversed() for piece in reversed(pieces)]
        label = f"{request.kind} {short(request.target)}"
        # A preview shows both sides of a conflict that has yet to be decided.
        resolution = request.resolution or Resolution.MARKERS
        with store.lock:  # stops a repack dropping the new objects before they are leased
            replay = Replay(store, worker.root, now, resolution, label)
            if (chosen := {*request.paths, *request.ticked}) and "." not in chosen:
                pieces = replay.only(pieces, chosen)
            if request.hunks:
                pieces = [with_hunks(store, pieces, request.hunks, backwards)]
            for piece in pieces:
                replay.apply(piece)
            snapshot, paths = replay.finish()
            target = Target(snapshot, paths)
            parts = entries_with_hunks(store, target, request.ticked, now, request.previewed)
            self._lease = store.lease(snapshot)
        self.conflicts = dict(sorted(replay.conflicts.items()))
        self.work.uncertain &= {path for piece in pieces for path in piece.paths}
        if self.conflicts and not (request.resolution or self.dry_run):
            raise ConflictError(self.conflicts)
        if not (paths or self.conflicts):
            state = "do not hold" if backwards else "already hold"
            raise RefusedError(
                f"There is nothing to {request.kind}: the files {state} that change."
            )
        return Target(snapshot, paths, parts)

    def report(self, outcome: Restoration) -> Restoration:
        left = () if self.request.paths else self.work.left.values()
        return replace(
            outcome,
            target=self.request.target,
            kept=(*outcome.kept, *left),
            warnings=(*outcome.warnings, *self._warnings()),
            conflicts=tuple(self.conflicts),
            causes=self.conflicts,
        )

    def _warnings(self) -> Iterator[str]:
        if self.work.uncertain:
            shared = some(sorted(self.work.uncertain))
            yield f"Someone else may have changed {shared} at the same time."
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
