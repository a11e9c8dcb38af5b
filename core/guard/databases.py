"""Reading a live SQLite database as one consistent file, with no lock and nothing left beside it.

Its log or journal is applied to a private copy. So a checkpoint of the log, or a side file that
comes and goes, changes nothing, and no side file need be guarded.
"""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from ..db.guard import apply_side_files
from ..disk import store_errors
from ..workspace.access import stamp
from .files import CHUNK, opened

SIDES = ("-wal", "-journal", "-shm")
HEADER = b"SQLite format 3\0"
_LOGS = SIDES[:2]
_PATIENCE_SECONDS, _LEAST_ATTEMPTS = 1.0, 3


def is_sqlite(descriptor: int) -> bool:
    return os.pread(descriptor, len(HEADER), 0) == HEADER


def pages_in_use(start: bytes) -> int:
    return int.from_bytes(start[28:32]) - int.from_bytes(start[36:40])


def main_of(path: str) -> str | None:
    """The database that this would be a side file of."""
    return path.rpartition("-")[0] if path.endswith(SIDES) else None


def has_log(path: str) -> bool:
    """Whether there may be commits that the database's own file does not show."""
    return bool(_read(path + "-wal", 1))


def read_database(path: str, descriptor: int, scratch: Path) -> bytes | None:
    """None if it was being written at every attempt."""
    if (read := _read_at_one_moment(path, descriptor)) is None:
        return None
    chunks, sides = read
    if sides:
        with store_errors("copy a database"), tempfile.TemporaryDirectory(dir=scratch) as folder:
            copy = Path(folder, "copy")
            with copy.open("wb") as file:
                file.writelines(chunks)
            for suffix, data in sides.items():
                Path(f"{copy}{suffix}").write_bytes(data)
            if apply_side_files(copy):
                return copy.read_bytes()
    return b"".join(chunks)


def _read_at_one_moment(path: str, descriptor: int) -> tuple[list[bytes], dict[str, bytes]] | None:
    """Under a busy writer, only the chunks that keep changing are read between two commits.

    The others are read before that and after it. If they are the same, they were so then too.
    """
    chunks: list[bytes] = []
    changing: set[int] = set()
    end, attempts = time.monotonic() + _PATIENCE_SECONDS, 0
    while (attempts := attempts + 1) <= _LEAST_ATTEMPTS or time.monotonic() < end:
        marker = _write_marker(path, descriptor)
        count = -(-os.fstat(descriptor).st_size // CHUNK)
        wanted = changing.union(range(max(len(chunks) - 1, 0), count))
        exact = {at: os.pread(descriptor, CHUNK, at * CHUNK) for at in wanted if at < count}
        sides = {suffix: data for suffix in _LOGS if (data := _read(path + suffix))}
        if marker != _write_marker(path, descriptor):
            chunks = chunks or [exact[at] for at in range(count)]
            continue
        now = [exact.get(at) or os.pread(descriptor, CHUNK, at * CHUNK) for at in range(count)]
        moved = {at for at in range(count) if at not in exact and now[at] != chunks[at]}
        if not moved:
            return now, sides
        chunks, changing = now, changing | moved
    return None


def _write_marker(path: str, descriptor: int) -> object:
    """While this is unchanged, the side files can undo or redo every write to the database.

    A log gets a new header when it starts over, and a journal for each transaction.
    """
    if log := _read(path + "-wal", 32):
        return log
    if (journal := _read(path + "-journal", 16)).strip(b"\0") and journal[0]:
        return journal
    return os.pread(descriptor, 100, 0), stamp(os.fstat(descriptor))


def _read(path: str, size: int = -1) -> bytes:
    with (
        suppress(FileNotFoundError, IsADirectoryError),
        opened(path) as descriptor,
        open(descriptor, "rb", buffering=0, closefd=False) as file,
    ):
        return file.read(size) or b""
    return b""
