"""The journal of a restore in progress, so that a later process can finish it or roll it back."""

import json
import os
from enum import StrEnum, auto
from pathlib import Path

import msgspec
from msgspec import Struct

from ..disk import replace_file, sync
from ..model.errors import StoreError


class Phase(StrEnum):
    STAGING = auto()
    """The folder is wholly old, apart from staged files."""
    SWAPPING = auto()
    UNDOING = auto()
    DONE = auto()
    """The folder is wholly new, apart from displaced files, all of which are stored."""


class Intent(Struct, frozen=True, kw_only=True):
    token: str
    hold: str
    safety: str
    result: str
    tag: str
    """Makes the names of staged and displaced files unique."""
    modes: dict[str, tuple[int, int]]
    """The old and new mode of each surviving folder whose mode changes, even temporarily."""
    held_out: tuple[str, ...]
    renames: dict[str, str] = {}
    """Renames of case or Unicode form only, by path. They run after the swaps."""


class Journal:
    """The journal file. Its suffix holds the phase, because a rename works even on a full disk."""

    def __init__(self, state: Path) -> None:
        self._state = state

    @property
    def phase(self) -> Phase | None:
        return next((phase for phase in Phase if os.path.exists(self._file(phase))), None)

    def begin(self, intent: Intent) -> None:
        text = json.dumps(msgspec.to_builtins(intent))
        replace_file(self._file(Phase.STAGING), text.encode(), durable=True)

    def read(self) -> Intent | None:
        if (phase := self.phase) is None:
            return None
        try:
            return msgspec.convert(json.loads(self._file(phase).read_bytes()), Intent)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise StoreError(
                f"The journal of an interrupted restore cannot be read: {error}",
                f"Delete {self._file(phase)}, then restore again.",
            ) from error

    def enter(self, phase: Phase) -> None:
        if (current := self.phase) and current is not phase:
            self._file(current).rename(self._file(phase))
            sync(self._state)

    def end(self) -> None:
        if phase := self.phase:
            self._file(phase).unlink()
            sync(self._state)

    def _file(self, phase: Phase) -> Path:
        return self._state / f"journal.{phase}"


def has_journal(state: Path) -> bool:
    return Journal(state).phase is not None
