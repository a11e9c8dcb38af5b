"""Files as lists of lines. A file that has no lines to compare counts as a single one."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from ...model.files import Entry, EntryKind
from ...objects.diff import HUGE, is_binary, split_lines
from ...objects.store import ObjectStore, object_id

_OPAQUE = b"\0\0blob "


class Content(NamedTuple):
    kind: EntryKind
    mode: int
    data: bytes

    @property
    def entry(self) -> Entry:
        return Entry(self.kind, object_id("blob", self.data), self.mode)

    def lines(self) -> list[bytes]:
        if self.kind is EntryKind.SYMLINK or len(self.data) > HUGE or is_binary(self.data):
            return [_OPAQUE + object_id("blob", self.data).encode()]
        return split_lines(self.data)


def is_opaque(lines: list[bytes]) -> bool:
    return bool(lines) and lines[0].startswith(_OPAQUE)


def digest(line: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(line, digest_size=7).digest())


def ended(lines: list[bytes]) -> list[bytes]:
    """A line that was once the last of its file may need a line ending now."""
    ending = b"\r\n" if any(line.endswith(b"\r\n") for line in lines[:2]) else b"\n"
    return [line if line[-1:] == b"\n" else line + ending for line in lines[:-1]] + lines[-1:]


def new_ending(old: list[bytes], new: list[bytes]) -> bytes:
    """The ending that every line has been converted to, if any."""
    was, now = ({x.endswith(b"\r\n") for x in side if x[-1:] == b"\n"} for side in (old, new))
    if len(was) == len(now) == 1 and was != now:
        return b"\r\n" if True in now else b"\n"
    return b""


def with_ending(line: bytes, ending: bytes) -> bytes:
    return line[:-1].removesuffix(b"\r") + ending if line[-1:] == b"\n" else line


class Contents:
    def __init__(self, store: ObjectStore) -> None:
        self.store = store
        self._cached = lru_cache(64)(self._read)

    def lines(self, entry: Entry) -> list[bytes]:
        """Callers must not change the list."""
        return self._cached(entry.blob, entry.kind) if entry.blob else []

    def join(self, lines: list[bytes]) -> bytes | None:
        """None if they mix a binary file with anything else."""
        if not any(line.startswith(_OPAQUE) for line in lines):
            return b"".join(ended(lines))
        if len(lines) > 1:
            return None
        return self.store.read_blob(lines[0].removeprefix(_OPAQUE).decode())

    def _read(self, blob: str, kind: EntryKind) -> list[bytes]:
        if kind is EntryKind.FILE and self.store.blob_size(blob) <= HUGE:
            data = self.store.read_blob(blob)
            if not is_binary(data):
                return split_lines(data)
        return [_OPAQUE + blob.encode()]
