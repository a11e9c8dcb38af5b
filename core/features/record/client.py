"""Opening a folder from a client, and naming its files as a snapshot."""

from pathlib import Path

from ...db.checkpoints import files_of
from ...model.home import Home
from ...model.records import Folder
from ...model.reports import OnProgress
from ...workspace.names import real_path
from ...workspace.roots import needs_recognising, renamed_around
from ..access import Access
from .requests import ReadWorkingFiles, RecogniseFolder


def open_folder(directory: Path, home: Home) -> Access:
    """Open a folder. A renamed folder, or a project's new worktree, is joined to its timeline."""
    access = Access(directory, home)
    for root in renamed_around(access.reader, real_path(directory), access.root):
        access.client.call(RecogniseFolder(), root)
        access = Access(directory, home)
    if needs_recognising(access.reader, access.root):
        access.call(RecogniseFolder())
    return access


def present(access: Access, folder: Folder) -> Access | None:
    """Access to a folder, or None if it has been deleted or another folder has its root."""
    if not Path(folder.root).is_dir():
        return None
    other = open_folder(Path(folder.root), access.home)
    other.waits = access.waits
    return other if other.folder and other.folder.id == folder.id else None


def snapshot_of(access: Access, checkpoint: str | None, progress: OnProgress | None = None) -> str:
    """A checkpoint's files or, given None, the files as they are now."""
    if checkpoint is None:
        return access.call(ReadWorkingFiles(), progress).snapshot
    return files_of(access.find(checkpoint))
