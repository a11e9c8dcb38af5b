"""Who changed what, and taking single pieces of work out or bringing them in."""

from ..db import tree
from ..features.access import AnyPath
from ..features.record.client import snapshot_of
from ..features.revert.requests import RevertOrPick
from ..model.errors import NotFoundError
from ..model.files import Edit
from ..model.records import Checkpoint
from ..model.reports import BlamedLine, OnProgress, Restoration, Revision, Transfer
from ..workspace.names import folding_of
from .access import Connected, access


def transfer(
    project: Connected,
    request: Transfer,
    dry_run: bool = False,
    force: bool = False,
    progress: OnProgress | None = None,
) -> Restoration:
    """Unless it is a dry run, conflicts with no resolution raise `ConflictError`."""
    return access(project).call(RevertOrPick(request, dry_run, force), progress)


def blame(project: Connected, path: AnyPath, at: Checkpoint | None = None) -> list[BlamedLine]:
    """Of the file as it is now, or at a checkpoint."""
    from ..features.history.blame import blame  # pygit2 is slow to import

    here = access(project)
    tip, path = at or _head(project), here.relative(path)
    now = None if at else snapshot_of(here, None)
    return blame(here.reader, here.store, tip, path, now, folding_of(here.root))


def file_history(project: Connected, path: str, at: Checkpoint | None = None) -> list[Revision]:
    from ..features.history.blame import file_history

    here = access(project)
    tip, path = at or _head(project), here.relative(path)
    return file_history(here.reader, here.store, tip, path, folding_of(here.root))


def recorded_edits(project: Connected, checkpoint: Checkpoint) -> list[Edit]:
    """What an imported turn's tool calls say that they changed."""
    from ..features.history.recorded_edits import recorded_edits  # the adapters are slow too

    return recorded_edits(access(project).reader, checkpoint)


def is_ancestor(project: Connected, ancestor: Checkpoint, checkpoint: Checkpoint) -> bool:
    return tree.is_ancestor(access(project).reader, ancestor, checkpoint)


def _head(project: Connected) -> Checkpoint:
    if head := access(project).current():
        return head
    raise NotFoundError(f"Nothing has been recorded in {access(project).root}.")
