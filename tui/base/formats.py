"""Short formats for times, counts and paths."""

from datetime import datetime
from pathlib import Path

from turntree.core.model import records
from turntree.core.text import legible_name


def _local(time: str) -> datetime:
    return datetime.fromisoformat(time).astimezone()


def clock(time: str) -> str:
    """The time of day if it is today's, or else the date."""
    then = _local(time)
    return f"{then:%H:%M}" if then.date() == _local(records.now()).date() else f"{then:%b %d}"


def moment(time: str) -> str:
    return f"{_local(time):%b %d %H:%M:%S}"


def age(time: str) -> str:
    seconds = (_local(records.now()) - _local(time)).total_seconds()
    for unit, size in (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit} ago"
    return "just now"


def amount(count: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.{1 if count < 10 * size else 0}f}{unit}"
    return str(count)


def place(path: str) -> str:
    """A path for display, with `~` for the home folder."""
    inside = path.removeprefix(f"{Path.home()}/")
    return legible_name(path if inside == path else f"~/{inside}")


def is_baseline(checkpoint: records.Checkpoint) -> bool:
    """Whether this is the first snapshot, which has no earlier one to be compared with."""
    return checkpoint.snapshot is not None and checkpoint.base is None
