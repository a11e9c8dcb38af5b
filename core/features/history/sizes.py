"""The size of a project's checkpoints as plain copies, and as stored."""

from ...db.checkpoints import checkpoints_of
from ...db.reader import Reader
from ...db.usage import bytes_in_database
from ...model.reports import StorageFigures
from ...objects.diff import size
from ...objects.snapshots import compare
from ...objects.store import ObjectStore


def storage_figures(reader: Reader, store: ObjectStore, project: str) -> StorageFigures:
    files = folder_size = 0
    previous = None
    for each in checkpoints_of(reader, "project", project):
        if each.snapshot is None:
            continue
        changes = compare(store, previous, each.snapshot)
        folder_size += sum(size(store, change.new) - size(store, change.old) for change in changes)
        files, previous = files + folder_size, each.snapshot
    plain, packed = bytes_in_database(reader, project)
    original, stored = files + plain, store.size() + packed
    return StorageFigures(original, stored, original / stored if stored else 1.0)
