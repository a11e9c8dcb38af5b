"""Moments that went unrecorded. The store may be the cause, so they wait until it works."""

import ast
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

from ..model.errors import StoreError
from ..model.records import Folder, Gap, new_id
from ..workspace.known_roots import root_for

if TYPE_CHECKING:
    from .services import Daemon


class Gaps:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._unwritten: dict[tuple[str, str], float] = {}

    def note(self, directory: str, cause: str, when: float | None = None) -> None:
        self._unwritten.setdefault((directory, cause), when or time())
        self._daemon.publish("problem", text=cause)

    async def collect(self) -> None:
        """Store the gaps that we noted, and those that hooks left when they could not reach us."""
        self._read_missed_hooks()
        try:
            for (directory, cause), when in list(self._unwritten.items()):
                await self._store(directory, cause, when)
                self._unwritten.pop((directory, cause), None)
        except StoreError as error:
            logging.warning("A gap cannot be stored yet: %s", error)

    def open_in(self, folder: str | None) -> list[Gap]:
        return self._daemon.reader.where(Gap, "folder IS ? AND checkpoint IS NULL", folder)

    def unwritten(self) -> list[str]:
        return [cause for _, cause in self._unwritten]

    def put_aside(self) -> None:
        """Leave what could not be stored for the next daemon."""
        lines = [f"{(when, *key)!a}\n" for key, when in self._unwritten.items()]
        if lines:
            try:
                with self._daemon.home.missed_hooks.open("a") as missed:
                    missed.writelines(lines)
            except OSError as error:
                logging.error("Gaps are lost (%s): %s", error, lines)

    async def _store(self, directory: str, cause: str, when: float) -> None:
        reader = self._daemon.reader
        folder = reader.first(Folder, root=str(root_for(reader, Path(directory))))
        folder_id = folder.id if folder else None
        if all(gap.cause != cause for gap in self.open_in(folder_id)):
            at = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
            await self._daemon.writer.insert(Gap(id=new_id(), folder=folder_id, at=at, cause=cause))

    def _read_missed_hooks(self) -> None:
        path = self._daemon.home.missed_hooks
        with suppress(FileNotFoundError):
            lines = path.read_text(errors="replace").splitlines()
            path.unlink()
            for line in lines:
                try:
                    when, directory, cause = ast.literal_eval(line)
                    self._unwritten.setdefault((directory, cause), when)
                except (ValueError, SyntaxError, TypeError):
                    logging.warning("A hook's note of a miss is torn: %r", line)
