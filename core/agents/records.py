"""Decoding the JSON records in hook payloads and transcripts, for every adapter."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeVar

import msgspec
from msgspec.json import Decoder

from ..model.errors import AgentError

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**48)]
Milliseconds = Annotated[int, msgspec.Meta(ge=0, le=2**45)]
NativeId = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]{0,199}\Z")]
AbsolutePath = Annotated[str, msgspec.Meta(pattern=r"\A/[^\x00]*\Z")]

DAMAGE = (ValueError, RecursionError, msgspec.DecodeError)
COMPACTED = "The conversation was compacted."
OBJECT = dict[str, Any]
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
OPENING_LINES = 1000


_decoder_for = cache(Decoder)


def decode(kind: type[T], data: bytes) -> T:
    """Decode one JSON record. Raises one of `DAMAGE`."""
    decoder: Decoder[T] = _decoder_for(kind)  # type: ignore[arg-type]  # a type is hashable
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        # JavaScript writes half of a surrogate pair where it cut a string. msgspec refuses that.
        value = json.loads(data.decode("utf-8-sig", errors="replace"))
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def decode_payload(kind: type[T], payload: bytes, agent: str) -> T:
    try:
        return decode(kind, payload)
    except DAMAGE as error:
        raise AgentError(f"{agent} sent a hook payload that cannot be read: {error}") from error


def parse_time(text: str | None) -> datetime | None:
    """A record's time. None if it has none that can be read."""
    try:
        return datetime.fromisoformat(text or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def utc_timestamp(text: str | None) -> str | None:
    """A time as turntree stores it. One with no zone is in UTC. None if it cannot be read."""
    try:
        moment = datetime.fromisoformat(text or "")
        in_utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return in_utc.isoformat(timespec="milliseconds")


def denial(reason: str) -> dict[str, Any]:
    """What a `PreToolUse` hook prints to refuse the call."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def parts_text(content: Any) -> str:
    """The text of a string or a list of parts. Any other part, such as an image, is only named."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(
        str(part.get("text", f"[{part.get('type', 'file')}]"))
        for part in content
        if isinstance(part, dict)
    )


def intact_lines(kind: type[T], data: bytes | Iterable[bytes]) -> Iterator[tuple[T, bytes]]:
    """Yield each readable record with its line. The parser has already counted the bad ones."""
    for line in io.BytesIO(data) if isinstance(data, bytes) else data:
        try:
            yield decode(kind, line), line.rstrip() + b"\n"
        except DAMAGE:
            continue


def read_tail(path: Path, size: int, start: int = 0) -> tuple[bytes, int]:
    """A file's last bytes, none before `start`, and their offset. Nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            offset = file.seek(max(start, path.stat().st_size - size))
            return file.read(), offset
    except OSError:
        return b"", start


def first_record(kind: type[T], file: BinaryIO) -> T | None:
    """The first record of this type near the start. The file is closed afterwards."""
    with file:
        records = intact_lines(kind, islice(file, OPENING_LINES))
        return next((record for record, _ in records), None)
