"""Which lines git brought in at a checkpoint, in files that someone else changed too."""

import os
import zlib
from collections.abc import Container, Iterable

from .notes import Notes
from .store import ObjectStore

REMOVED = b"removed\0"
RESET = b"reset\0"
"""A line that came back from HEAD, because uncommitted work was discarded."""
DELETED = b"deleted\0"
MERGED = b"merged\0"
"""`DELETED` and `MERGED` are of a whole file. What was merged is the session's own work."""


def digest(path: str, line: bytes = b"", how: bytes = b"") -> bytes:
    """Without `how`, it is of a line that git added."""
    return zlib.crc32(os.fsencode(path) + b"\0" + how + b"".join(line.split())).to_bytes(4)


class GitLines:
    """A checkpoint has a note, even an empty one, if git may have changed files just before it."""

    def __init__(self, store: ObjectStore) -> None:
        self._notes = Notes(store.path, "git-lines")

    def checkpoints(self) -> set[str]:
        return set(self._notes.names())

    def save(self, checkpoint: str, digests: Iterable[bytes]) -> None:
        self._notes.write(checkpoint, b"".join(sorted(digests)))

    def keep_only(self, checkpoints: Container[str]) -> None:
        for each in self.checkpoints():
            if each not in checkpoints:
                self._notes.delete(each)

    def load(self, checkpoint: str) -> set[bytes]:
        data = self._notes.read(checkpoint) or b""
        return {data[start : start + 4] for start in range(0, len(data), 4)}
