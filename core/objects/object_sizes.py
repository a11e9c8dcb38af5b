"""What each object takes on disk. libgit2 does not say, so this reads git's pack format."""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..disk import store_errors
from ..model.errors import StoreError
from .repository import own_packs
from .store import ObjectStore

_INDEX_START = b"\xfftOc\0\0\0\2"
_INDEX_HEADER = len(_INDEX_START) + 256 * 4
_INDEX_ENTRY = 32
_ID = 20
_LARGE_OFFSET = 1 << 31
_OFFSET_DELTA, _ID_DELTA = 6, 7


class Stored(NamedTuple):
    size: int
    delta_base: bytes | None = None


def object_sizes(store: ObjectStore, *, loose: bool = True) -> dict[bytes, Stored]:
    """Sizes by raw id, without packs linked from the user's repository. Not safe in a repack."""
    sizes = {}
    with store_errors("measure the store"):
        for identifier in store.loose_objects() if loose else ():
            with suppress(FileNotFoundError):
                size = os.stat(store.loose_file(identifier)).st_size
                sizes[bytes.fromhex(identifier)] = Stored(size + _INDEX_ENTRY)
        for index in (file for file in own_packs(store.path) if file.suffix == ".idx"):
            try:
                sizes.update(_packed(index))
            except (ValueError, LookupError, struct.error) as error:
                raise StoreError(f"{index} is damaged.", "Run `turntree doctor`.") from error
    return sizes


def _packed(index: Path) -> Iterator[tuple[bytes, Stored]]:
    ids = _ids_by_offset(index.read_bytes())
    starts = sorted(ids)
    with (
        open(index.with_suffix(".pack"), "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pack,
    ):
        for start, end in zip(starts, [*starts[1:], len(pack) - _ID], strict=False):
            yield ids[start], Stored(end - start + _INDEX_ENTRY, _delta_base(pack, start, ids))


def _ids_by_offset(index: bytes) -> dict[int, bytes]:
    if not index.startswith(_INDEX_START):
        raise ValueError("not a version 2 index")
    (count,) = struct.unpack_from(">I", index, _INDEX_HEADER - 4)
    offsets_start = _INDEX_HEADER + count * (_ID + 4)
    ids = {}
    for number, offset in enumerate(struct.unpack_from(f">{count}I", index, offsets_start)):
        if offset >= _LARGE_OFFSET:
            place = offsets_start + count * 4 + (offset - _LARGE_OFFSET) * 8
            (offset,) = struct.unpack_from(">Q", index, place)
        start = _INDEX_HEADER + number * _ID
        ids[offset] = index[start : start + _ID]
    return ids


def _delta_base(pack: mmap.mmap, start: int, ids: dict[int, bytes]) -> bytes | None:
    kind, at = pack[start] >> 4 & 7, start
    while pack[at] & 0x80:  # the object's length
        at += 1
    at += 1
    if kind == _ID_DELTA:
        return pack[at : at + _ID]
    if kind != _OFFSET_DELTA:
        return None
    distance = pack[at] & 0x7F
    while pack[at] & 0x80:
        at += 1
        distance = (distance + 1) << 7 | pack[at] & 0x7F
    return ids[start - distance]
