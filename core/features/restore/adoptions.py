"""Ignored files that a checkpoint lacks, because recording them began at a later edit."""

from ...db.changes import adoptions_since
from ...db.reader import Reader
from ...model.files import Entry
from ...model.records import Checkpoint
from ...objects.snapshots import entry_at
from ...objects.store import ObjectStore
from ...workspace.coverage import ancestors


def adopted_later(
    reader: Reader, store: ObjectStore, checkpoint: Checkpoint
) -> dict[str, Entry | None]:
    """The files adopted after a checkpoint, as they were when adopted. None means absent."""
    return {
        adoption.path: entry_at(store, adoption.snapshot, adoption.path)
        for adoption in adoptions_since(reader, checkpoint)
        if checkpoint.snapshot and _has_room(store, checkpoint.snapshot, adoption.path)
    }


def _has_room(store: ObjectStore, snapshot: str, path: str) -> bool:
    """Whether the path is free in the snapshot, and no ancestor is a file or a symlink."""
    above = (entry_at(store, snapshot, folder) for folder in ancestors(path))
    return not (entry_at(store, snapshot, path) or any(each and each.blob for each in above))
