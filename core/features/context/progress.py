"""What is measured at each periodic checkpoint, and the summary of those measurements."""

from typing import Literal

from msgspec import Struct

from ...db.context import progress_records
from ...db.reader import Reader
from ...text import duration
from .encoding import DAMAGE, decode

Occasion = Literal["start", "interval", "stop"]


class Place(Struct, frozen=True, kw_only=True):
    number: int
    checkpoint: str
    """Thinning may have removed it since."""
    run: str | None
    occasion: Occasion
    at: str
    elapsed_seconds: float
    """Since the session's first run began."""
    git_branch: str | None = None
    memory_bytes: int | None = None
    """Resident, over the agent and its children. None if it was not running."""


class Measurement(Place, frozen=True, kw_only=True):
    staged: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()
    state_files: dict[str, int] = {}
    """The size of each file in the configured state folder."""
    files_modified: tuple[str, ...] = ()
    """By the session, since it began."""


class Counts(Place, frozen=True, kw_only=True):
    staged: int
    modified: int
    untracked: int
    state_files: int
    files_modified: int

    @classmethod
    def of(cls, measured: Measurement) -> "Counts":
        fields = {name: getattr(measured, name) for name in cls.__struct_fields__}
        counted = fields.keys() - set(Place.__struct_fields__)
        fields.update({name: len(fields[name]) for name in counted})
        return cls(**fields)


class Summary(Struct, frozen=True, kw_only=True):
    session: str
    count: int
    duration: str
    duration_seconds: float
    files_modified: tuple[str, ...]
    checkpoints: tuple[Counts, ...]
    latest: Measurement | None
    warnings: tuple[str, ...]


def summarise(reader: Reader, session: str) -> Summary:
    counts, warnings, latest = [], [], None
    for number, _, data in progress_records(reader, session):
        try:
            latest = decode(Measurement, data, compressed=True)
            counts.append(Counts.of(latest))
        except DAMAGE:
            warnings.append(f"Periodic checkpoint {number} is damaged, and was skipped.")
    elapsed = latest.elapsed_seconds if latest else 0
    return Summary(
        session=session,
        count=len(counts),
        duration=duration(elapsed),
        duration_seconds=elapsed,
        files_modified=latest.files_modified if latest else (),
        checkpoints=tuple(counts),
        latest=latest,
        warnings=tuple(warnings),
    )
