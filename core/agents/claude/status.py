"""The file in which a running Claude Code says whether it is at work. Early releases do not."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.json import Decoder

from ..records import DAMAGE, decode


class _Status(Struct, rename="camel"):
    session_id: str
    status: str
    status_updated_at: Annotated[int, Meta(ge=0, le=2**45)]


_STATUS = Decoder(_Status)


def idle_since(native_id: str, transcript: Path, pid: int) -> datetime | None:
    config_folder = transcript.parent.parent.parent
    try:
        found = decode(_STATUS, (config_folder / "sessions" / f"{pid}.json").read_bytes())
    except (OSError, *DAMAGE):
        return None
    if (found.session_id, found.status) != (native_id, "idle"):
        return None
    return datetime.fromtimestamp(found.status_updated_at / 1000, UTC)
