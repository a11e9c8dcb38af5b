"""Who changed what, and taking single pieces of work out or bringing them in. Not public."""

from ..features.revert.requests import RevertOrPick
from ..model.errors import NotFoundError
from ..model.records import Checkpoint
from ..model.reports import BlamedLine, Restoration, Revision, Transfer
from ..workspace.names import folding_of
from .access import Access, AnyPath, OnProgress


def transfer(
    access: Access,
    request: Transfer,
    dry_run: bool = False,
    force: bool = False,
    progress: OnProgress | None = None,
) -> Restoration:
    """Unless it is a dry run, conflicts with no resolution raise `ConflictError`."""
    return access.call(RevertOrPick(request, dry_run, force), progress)


def blame(access: Access, path: AnyPath, at: Checkpoint | None = None) -> list[BlamedLine]:
    """Of the file as it is now, or at a checkpoint."""
    from ..features.history.blame import blame  # pygit2 is slow to import

    tip, path = at or _head(access), access.relative(path)
    now = None if at else access.snapshot(None)
    return blame(access.reader, access.store, tip, path, now, folding_of(access.root))


def file_history(access: Access, path: str, at: Checkpoint | None = None) -> list[Revision]:
    from ..features.history.blame import file_history

    tip, path = at or _head(access), access.relative(path)
    return file_history(access.reader, access.store, tip, path, folding_of(access.root))


def _head(access: Access) -> Checkpoint:
    access.catch_up()
    folder = access.folder
    if folder is None or folder.head is None:
        raise NotFoundError(f"Nothing has been recorded in {access.root}.")
    return access.reader.get(Checkpoint, folder.head)
