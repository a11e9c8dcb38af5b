"""Small files beside a store's objects, for facts that are local to this machine.

They hold no file's contents, and are not shared. Without them, results are only less precise.
"""

import os
from contextlib import suppress
from pathlib import Path

from ..disk import TEMPORARY_PREFIX, replace_file, store_errors


class Notes:
    """One kind of note, each named by the id of a checkpoint or a folder."""

    def __init__(self, store: Path, kind: str) -> None:
        self._folder = store / "notes" / kind

    def names(self) -> list[str]:
        with store_errors("read the store"), suppress(FileNotFoundError):
            return [n for n in os.listdir(self._folder) if not n.startswith(TEMPORARY_PREFIX)]
        return []

    def read(self, name: str) -> bytes | None:
        with store_errors("read the store"), suppress(FileNotFoundError):
            return (self._folder / name).read_bytes()
        return None

    def write(self, name: str, data: bytes = b"") -> None:
        with store_errors("write to the store"):
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / name, data)

    def delete(self, name: str) -> None:
        with store_errors("write to the store"):
            (self._folder / name).unlink(missing_ok=True)
