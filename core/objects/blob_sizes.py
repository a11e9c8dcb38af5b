"""Looking up the sizes of very many blobs, which the store may not have."""

import pygit2
from pygit2.enums import ObjectType

from . import loose
from .store import ObjectStore

_BLOB = int(ObjectType.BLOB)


class BlobSizes:
    """Asks the packs directly, in half the time of `ObjectStore.blob_size`. Hold the store's
    lock while it is in use, because it does not see a repack."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._packed = pygit2.OdbBackendPack(str(store.path / "objects"))
        self._loose = set(store.loose_objects())

    def __call__(self, identifier: str) -> int | None:
        """A blob's size, or None if the store has no readable copy."""
        try:
            if identifier in self._loose:
                kind, size = loose.header(self._store.loose_file(identifier))
                return size if kind == "blob" else None
            number, size = self._packed.read_header(identifier)
        except (KeyError, pygit2.GitError, *loose.DAMAGE):
            return None
        return size if number == _BLOB else None
