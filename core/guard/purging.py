"""Finding purged paths in a guard store, and erasing every byte of them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..db import guard_upkeep as queries
from ..disk import replace_file, store_errors
from ..model.authors import TURNTREE
from ..model.errors import StoreError
from ..model.files import EntryKind
from ..model.guard_log import Version
from ..stages import reach
from ..workspace.coverage import PURGED, is_under
from ..workspace.names import Folding
from .databases import main_of
from .files import chunks_in, digest_of
from .store import GuardStore, WritableStore

_UNFINISHED = "erasing"
"""A file that is in the store from the start of an erasure until no trace is left."""


class PurgedPaths:
    def __init__(self, paths: Collection[str], folding: Folding) -> None:
        self._keys, self._key = set(map(folding.key, paths)), folding.key

    def __contains__(self, path: str) -> bool:
        """A database's side files go with it."""
        return any(is_under(self._key(each), self._keys) for each in (path, main_of(path)) if each)


@dataclass
class Holdings:
    """What one store has of some paths."""

    store: GuardStore
    purged: PurgedPaths

    def __post_init__(self) -> None:
        self._versions = queries.every_version(self.store.database)
        own = [each for each in self._versions if each[0] in self.purged]
        self.paths = {path for path, *_ in own}
        self._sizes = {id: size for _, id, size, _ in own if id is not None}
        self.fingerprints = {digests for _, _, size, digests in own if size and digests}

    @property
    def count(self) -> int:
        return len(self._sizes)

    def others_with(self, fingerprints: Collection[bytes]) -> set[str]:
        return {path for path, _, _, own in self._versions if own in fingerprints} - self.paths

    def contents(self, largest: int, in_all: int) -> Iterator[bytes]:
        """The smallest first, up to these sizes."""
        for id, size in sorted(self._sizes.items(), key=lambda each: each[1]):
            if size > largest or (in_all := in_all - size) < 0:
                return
            with suppress(StoreError):  # it is damaged, and is erased all the same
                yield b"".join(self.store.read(Version(EntryKind.FILE, 0, size, 0, id)))


def fingerprint_of(data: bytes) -> bytes:
    return b"".join(map(digest_of, chunks_in(data)))


def needs_erasing(store: GuardStore, purged: PurgedPaths) -> bool:
    holdings = Holdings(store, purged)
    unerased = (each for path in holdings.paths for each in store.entries(path=path))
    return (
        bool(holdings.count)
        or (store.path / _UNFINISHED).exists()
        or any(map(store.current, holdings.paths))
        or any(each.before and each.before.lost not in (None, PURGED) for each in unerased)
    )


def erase(store: WritableStore, purged: PurgedPaths) -> None:
    """The log keeps its entries, which say that the files were purged. No guard may be open."""
    database = store.database
    with store_errors("purge guarded files"):
        replace_file(store.path / _UNFINISHED, b"", durable=True)
    with store.atomic():
        for path in Holdings(store, purged).paths:
            database.remove_file(path)
            for entry in store.entries(path=path):
                if entry.author == TURNTREE:  # no undo may change the file
                    database.remove_entry(entry.number)
                else:
                    queries.mark_as_lost(database, entry.number, PURGED)
        for id in queries.unused_contents(database):
            store.release(id)
    reach("purge.guarded")
    if not queries.rewrite(database):
        raise StoreError(f"Another program is reading {store.path}.", "Close it, and purge again.")
    (store.path / _UNFINISHED).unlink()
