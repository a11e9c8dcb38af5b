"""What a checkpoint lacks because an ignored file was first edited, and so covered, only later."""

from ..model import Adoption, Checkpoint
from ..storage.objects import ObjectStore
from ..storage.reader import Reader
from ..storage.snapshots import Entry, entry_at


def adopted_later(
    reader: Reader, store: ObjectStore, checkpoint: Checkpoint
) -> dict[str, Entry | None]:
    """The files adopted since a checkpoint, as they were just before that. None if absent."""
    later = reader.all(Adoption, "folder = ? AND seq >= ?", checkpoint.folder, checkpoint.seq)
    return {
        adoption.path: entry_at(store, adoption.snapshot, adoption.path)
        for adoption in later
        if checkpoint.snapshot and not entry_at(store, checkpoint.snapshot, adoption.path)
    }
