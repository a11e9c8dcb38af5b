"""The write-ahead logs of SQLite databases that are too large to copy.

A log is held as its database is: by a hard link beside that one's, or else by a descriptor.
"""

import os
from contextlib import suppress
from pathlib import Path

from ..disk import store_errors
from ..workspace.access import status_of
from .files import chunks_of, opened


class HeldLogs:
    """Each method takes the place in the store of the database's copy."""

    def __init__(self) -> None:
        self._open: dict[Path, int] = {}

    def hold(self, copy: Path, database: str) -> None:
        """A database needs the log that it has now, and must never have an earlier one."""
        self.drop(copy)
        try:
            os.link(f"{database}-wal", f"{copy}-wal")
        except OSError:
            with suppress(FileNotFoundError), opened(f"{database}-wal") as descriptor:
                self._open[copy] = os.dup(descriptor)

    def drop_if_stale(self, copy: Path, database: os.stat_result) -> None:
        """A log that was closed before the database's last write would undo that write."""
        status = os.fstat(self._open[copy]) if copy in self._open else None
        status = status or status_of(None, f"{copy}-wal")
        if status and status.st_ctime_ns < database.st_mtime_ns:
            self.drop(copy)

    def save(self, copy: Path) -> None:
        """Put a log that only a descriptor holds beside the copy, where readers look for it."""
        if (descriptor := self._open.get(copy)) is not None:
            with store_errors("save a database's log"), open(f"{copy}-wal", "wb") as file:
                file.writelines(chunks_of(descriptor, os.fstat(descriptor).st_size))

    def let_go(self, copy: Path) -> None:
        if copy in self._open:
            os.close(self._open.pop(copy))

    def drop(self, copy: Path) -> None:
        self.let_go(copy)
        Path(f"{copy}-wal").unlink(missing_ok=True)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])
