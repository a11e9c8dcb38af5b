"""Opening a folder from a client, and naming its files as a snapshot."""

from pathlib import Path

from ...db.checkpoints import files_of
from ...model.home import Home
from ...model.reports import OnProgress
from ...workspace.roots import moved_from
from ..access import Access
from .requests import ReadWorkingFiles, RecogniseFolder


def open_folder(directory: Path, home: Home) -> Access:
    """Open a folder. If it is a recorded folder that was renamed, reattach its timeline."""
    access = Access(directory, home)
    if access.folder is None and moved_from(access.reader, access.root):
        access.call(RecogniseFolder())
    return access


def snapshot_of(access: Access, checkpoint: str | None, progress: OnProgress | None = None) -> str:
    """A checkpoint's files or, given None, the files as they are now."""
    if checkpoint is None:
        return access.call(ReadWorkingFiles(), progress).snapshot
    return files_of(access.find(checkpoint))
