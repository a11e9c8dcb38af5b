"""Recorded edits in the form that the diff viewer takes."""

from collections.abc import Sequence

from ...model.files import Edit, Entry, EntryKind, FileChange
from ...model.records import Status
from ...objects.store import ObjectStore, object_id


class _Fragments(ObjectStore):
    """Blobs that live in memory, for reading only."""

    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}

    def entry(self, text: str) -> Entry:
        data = text.encode(errors="replace")
        self._blobs[blob := object_id("blob", data)] = data
        return Entry(EntryKind.FILE, blob)

    def read_blob(self, identifier: str) -> bytes:
        return self._blobs[identifier]

    def blob_size(self, identifier: str) -> int:
        return len(self._blobs[identifier])


def fragment_changes(edits: Sequence[Edit]) -> tuple[ObjectStore, list[FileChange]]:
    store = _Fragments()
    return store, [
        FileChange(
            edit.path,
            edit.status,
            None,
            None if edit.status is Status.ADDED else store.entry(edit.old),
            None if edit.status is Status.REMOVED else store.entry(edit.new),
        )
        for edit in edits
    ]
