"""Looking up the sizes of very many blobs, which the store may not have."""

import pygit2

from . import loose
from .store import ObjectStore


class BlobSizes:
    """Asks the packs directly, in half the time of `ObjectStore.blob_size`. Hold the store's
    lock while it is in use, because it does not see a repack."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._packed = pygit2.OdbBackendPack(str(store.path / "objects"))

    def of(self, identifier: str) -> int | None:
        """An object's size, or None if the store has no readable copy."""
        try:
            return self._packed.read_header(identifier)[1]
        except (KeyError, pygit2.GitError, *loose.DAMAGE):
            pass
        try:
            return loose.header(self._store.loose_file(identifier))[1]
        except loose.DAMAGE:
            return None
