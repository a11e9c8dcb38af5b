"""What a project's checkpoints would take as plain copies, against what they do take."""

from ...db.reader import Reader
from ...model.records import Checkpoint
from ...model.reports import StorageFigures
from ...objects.snapshots import Entry, compare
from ...objects.store import ObjectStore

_BESIDE_FILES = """
SELECT total(size), total(length(data)) FROM (
    SELECT size, data FROM state_records WHERE checkpoint IN (
        SELECT id FROM checkpoints WHERE project = ?1)
    UNION ALL
    SELECT size, data FROM chunks WHERE conversation IN (
        SELECT c.id FROM conversations c JOIN sessions s ON s.id = c.session WHERE s.project = ?1))
"""


def storage_figures(reader: Reader, store: ObjectStore, project: str) -> StorageFigures:
    def size(entry: Entry | None) -> int:
        return store.blob_size(entry.blob) if entry and entry.blob else 0

    files = folder_size = 0
    previous = None
    for each in reader.where(
        Checkpoint, "project = ? AND snapshot IS NOT NULL ORDER BY seq", project
    ):
        changes = compare(store, previous, each.snapshot)
        folder_size += sum(size(change.new) - size(change.old) for change in changes)
        files, previous = files + folder_size, each.snapshot
    [(plain, packed)] = reader.rows(_BESIDE_FILES, project)
    original, stored = files + int(plain), store.size() + int(packed)
    return StorageFigures(original, stored, original / stored if stored else 1.0)
