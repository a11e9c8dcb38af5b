"""Gaps in the recording. They are kept in memory until the database can store them."""

import ast
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ..db.folders import open_gaps
from ..db.transaction import Transaction
from ..model.errors import StoreError, TurntreeError, describe
from ..model.events import Problem
from ..model.home import Home
from ..model.records import Folder, Gap, new_id, now
from ..workspace.roots import root_for
from .tasks import Events
from .writer import Writer

KILLED = "The daemon was killed, and may have missed a checkpoint."


class Gaps:
    def __init__(self, home: Home, writer: Writer, events: Events) -> None:
        self._missed_hooks, self._writer, self._events = home.missed_hooks, writer, events
        self._unwritten: dict[tuple[str, str], str] = {}

    def note(self, directory: str | Path, cause: str, when: str | None = None) -> None:
        self._unwritten.setdefault((str(directory), cause), when or now())
        self._events.publish(Problem(cause))

    def note_failure(self, directory: str | Path, when: str | None, error: Exception) -> None:
        unexpected = None if isinstance(error, TurntreeError) else error
        logging.error("Recording failed: %s", error, exc_info=unexpected)
        self.note(directory, describe(error), when)

    def unwritten(self) -> list[str]:
        return [cause for _, cause in list(self._unwritten)]

    async def collect(self) -> None:
        if self._unwritten or self._missed_hooks.exists():
            try:
                await self._writer.submit(self.store)
            except StoreError as error:
                logging.warning("A gap cannot be stored yet: %s", error)

    def store(self, tx: Transaction) -> None:
        """Store the noted gaps, and those logged by hooks that could not reach the daemon."""
        self._read_missed_hooks()
        for (directory, cause), when in list(self._unwritten.items()):
            folder = tx.first(Folder, root=str(root_for(tx, Path(directory))))
            folder_id = folder.id if folder else None
            if all(gap.cause != cause for gap in open_gaps(tx, folder_id)):
                tx.insert(Gap(id=new_id(), folder=folder_id, at=when, cause=cause))
            tx.after_commit.append(partial(self._unwritten.pop, (directory, cause), None))

    def put_aside(self) -> None:
        """Write unstored gaps to the missed-hooks file, for the next daemon."""
        times = {key: datetime.fromisoformat(at).timestamp() for key, at in self._unwritten.items()}
        if lines := [f"{(when, *key)!a}\n" for key, when in times.items()]:
            try:
                with self._missed_hooks.open("a") as missed:
                    missed.writelines(lines)
            except OSError as error:
                logging.error("Gaps are lost (%s): %s", error, lines)

    def _read_missed_hooks(self) -> None:
        with suppress(FileNotFoundError), self._missed_hooks.open(errors="replace") as missed:
            # Unlink before reading: a hook that wrote to an unlinked file notices and retries.
            self._missed_hooks.unlink()
            for line in missed:
                try:
                    when, directory, cause = ast.literal_eval(line)
                    at = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
                    self._unwritten.setdefault((directory, cause), at)
                except (ValueError, SyntaxError, TypeError):
                    logging.warning("A line of %s is damaged: %r", missed.name, line)
