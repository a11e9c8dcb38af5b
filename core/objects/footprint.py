"""How much disk a set of snapshots would take, if the store held nothing else."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..model.errors import StoreError
from .object_sizes import Stored, object_sizes
from .store import TREE_MODE, ObjectStore

_CACHED_TREES = 2048


class _Chain(NamedTuple):
    """Sizes counted so far for one delta chain: a base object and its deltas."""

    whole: int
    """The size of the chain's largest object, if it were stored whole."""
    first_size: int
    """The stored size of the first object counted. It estimates the cost of adding the base."""


class Footprint:
    """A running total of snapshots' disk use. Shared objects are counted once."""

    def __init__(self, store: ObjectStore, *, packed_only: bool = False) -> None:
        """With `packed_only`, loose objects are not counted."""
        self.bytes = 0
        self._store, self._packed_only = store, packed_only
        self._sizes = object_sizes(store, loose=not packed_only)
        self._counted: set[bytes] = set()
        self._chains: dict[bytes, _Chain] = {}
        self._entries = lru_cache(_CACHED_TREES)(self._uncounted_entries)

    def add(self, snapshots: Iterable[str | None], limit: float = math.inf) -> bool:
        """Add all the snapshots, or none if `bytes` would exceed the limit. True if added."""
        waiting = [(bytes.fromhex(snapshot), True) for snapshot in snapshots if snapshot]
        found: set[bytes] = set()
        chains: dict[bytes, _Chain] = {}
        total = self.bytes
        while waiting:
            identifier, is_tree = waiting.pop()
            if identifier in self._counted or identifier in found:
                continue
            found.add(identifier)
            with suppress(StoreError):  # a lost object takes no space, and `doctor` reports it
                total += self._size(identifier, chains)
                if total > limit:
                    return False
                if is_tree:
                    waiting += self._entries(identifier)
        self.bytes = total
        self._counted |= found
        self._chains |= chains
        return True

    def _uncounted_entries(self, tree: bytes) -> list[tuple[bytes, bool]]:
        entries = self._store.read_tree(tree.hex())
        return [(raw, mode == TREE_MODE) for mode, _, raw in entries if raw not in self._counted]

    def _size(self, identifier: bytes, chains: dict[bytes, _Chain]) -> int:
        """The bytes that an object adds. The largest in a delta chain counts at its full size."""
        if self._packed_only and identifier not in self._sizes:
            return 0
        stored = self._sizes.get(identifier) or Stored(self._length(identifier))
        base, whole = self._chain_base(identifier), stored.size
        if identifier != base:
            share = self._length(identifier) / max(self._length(base), 1)
            whole = max(whole, int(self._sizes[base].size * min(share, 1)))
        chain = chains.get(base) or self._chains.get(base)
        if chain is None:
            chains[base] = _Chain(whole, stored.size)
            return whole
        chains[base] = chain._replace(whole=max(whole, chain.whole))
        return max(whole - chain.whole, chain.first_size if identifier == base else stored.size)

    def _chain_base(self, identifier: bytes) -> bytes:
        seen = set()  # two packs, as a crash leaves, can each make one a delta of the other
        while (stored := self._sizes.get(identifier)) and stored.delta_base in self._sizes:
            if stored.delta_base is None or identifier in seen:
                break
            seen.add(identifier)
            identifier = stored.delta_base
        return identifier

    def _length(self, identifier: bytes) -> int:
        return self._store.blob_size(identifier.hex())
