"""Undoing or redoing a rejection by a merge, which keeps what was done to the files since."""

from dataclasses import dataclass, replace

from ...db.checkpoints import files_of
from ...db.operations import origin_of, result_of
from ...db.reader import Reader
from ...engine.folder_worker import FolderWorker
from ...model.errors import RefusedError
from ...model.records import Operation
from ...model.reports import Resolution
from ...workspace.coverage import ancestors
from ...workspace.folder import Target
from ...workspace.names import folding_of
from ..restore.intent import Intent
from ..revert.replay import Replay
from ..revert.steps import pieces_between


def adapt_reversal(
    reader: Reader, only: str | None, worker: FolderWorker, intent: Intent
) -> Intent:
    """`only` is the id of the one rejection that may be reversed, if the user saw no preview."""
    assert intent.reverses
    origin = origin_of(reader, intent.reverses)
    if only not in (None, origin.id):
        hint = f"The next change to undo is: {origin.summary}."
        raise RefusedError("That rejection is not turntree's last change here.", hint)
    if origin.kind != "reject" or not (whole_files := intent.files):
        return intent
    merge = _Merge(reader, worker, intent.reverses, files_of(intent.target))

    def files(now: str) -> Target:
        if merged := merge.into(now):
            return merged
        if only:
            hint = "`turntree undo` goes back all the same, and saves the later work first."
            raise RefusedError("Those lines have changed since they were rejected.", hint)
        return whole_files(now)

    return replace(intent, files=files, only_turns_block=True)


@dataclass
class _Merge:
    reader: Reader
    worker: FolderWorker
    operation: Operation
    safety: str

    def into(self, now: str) -> Target | None:
        """None if later work is in the way."""
        store, root = self.worker.store, self.worker.root
        result = result_of(self.reader, self.operation)
        if result is None or result.snapshot is None:
            return None
        own = {each for path in self.operation.paths or () for each in (path, *ancestors(path))}
        with store.lock:  # stops a repack dropping the new objects before they are leased
            replay = Replay(store, root, now, Resolution.MINE, "undo")
            for piece in pieces_between(store, folding_of(root), result.snapshot, self.safety):
                if not own.isdisjoint(piece.files):
                    replay.apply(piece)
            snapshot, paths = replay.finish()
            self._lease = store.lease(snapshot)
        return None if replay.conflicts else Target(snapshot, paths)
