"""The file in which a running Claude Code describes itself. Early releases write none."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from ..records import DAMAGE, Milliseconds, decode


class _Status(Struct, rename="camel"):
    session_id: str
    entrypoint: str = ""
    status: str | None = None
    status_updated_at: Milliseconds = 0
    updated_at: Milliseconds = 0


_STATUS = Decoder(_Status)


def idle_since(native_id: str, transcript: Path, pid: int) -> datetime | None:
    found = _read(transcript, pid)
    if found is None or (found.session_id, found.status) != (native_id, "idle"):
        return None
    return datetime.fromtimestamp((found.status_updated_at or found.updated_at) / 1000, UTC)


def shows_work_only_on_screen(transcript: Path, pid: int) -> bool:
    """True of 2.1.90 and 2.1.112, which write nothing at all for an Esc before the first reply."""
    found = _read(transcript, pid)
    return found is not None and found.entrypoint == "cli" and found.status is None


def _read(transcript: Path, pid: int) -> _Status | None:
    config_folder = transcript.parent.parent.parent
    try:
        return decode(_STATUS, (config_folder / "sessions" / f"{pid}.json").read_bytes())
    except (OSError, *DAMAGE):
        return None
