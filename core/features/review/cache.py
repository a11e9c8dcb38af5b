"""A saved replay, so that a review costs what has changed since, and not the whole history.

It holds paths and digests, and no text. It only saves time, and is safe to delete.
"""

import marshal
from contextlib import suppress
from pathlib import Path

import msgspec

from ...disk import replace_file, store_errors
from .file_history import FileHistory

_FORMAT = 1


class SavedReplay(msgspec.Struct):
    seq: int
    fingerprint: str
    """Of the folder's checkpoints up to `seq`. Thinning and purging change it."""
    snapshot: str | None
    histories: list[FileHistory]
    format: int = _FORMAT


def load(path: Path) -> SavedReplay | None:
    missing_or_damaged = (FileNotFoundError, EOFError, ValueError, TypeError)
    with store_errors("read the review"), suppress(*missing_or_damaged):
        saved = msgspec.convert(marshal.loads(path.read_bytes()), SavedReplay)
        return saved if saved.format == _FORMAT else None
    return None


def save(path: Path, saved: SavedReplay) -> None:
    # msgspec's own encoders refuse the surrogates that stand for a path's undecodable bytes.
    with suppress(OSError):  # a full disk makes the next review slower, and stops none
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, marshal.dumps(msgspec.to_builtins(saved)))
