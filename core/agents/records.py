"""Decoding the JSON records in hook payloads and transcripts, for every adapter."""

import io
import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Generic, TypeVar

import msgspec
from msgspec.json import Decoder

from ..model.errors import AgentError
from ..model.records import Role
from .base import Parsed, TranscriptParser

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**48)]
Milliseconds = Annotated[int, msgspec.Meta(ge=0, le=2**45)]
NativeId = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]{0,199}\Z")]
AbsolutePath = Annotated[str, msgspec.Meta(pattern=r"\A/[^\x00]*\Z")]

DAMAGE = (ValueError, RecursionError, msgspec.DecodeError)
COMPACTED = "The conversation was compacted."
OBJECT = Decoder(dict[str, Any])
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
OPENING_LINES = 1000
LONGEST_SUBJECT = 300
SUBJECT_KEYS = ("command", "cmd", "file_path", "filePath", "notebook_path", "pattern", "query")
VAGUER_SUBJECT_KEYS = ("url", "path", "dir_path", "description", "skill", "subject", "prompt")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


def decode(decoder: Decoder[T], data: bytes) -> T:
    """Raises one of `DAMAGE`."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        # JavaScript writes half of a surrogate pair where it cut a string. msgspec refuses that.
        value = json.loads(data.decode("utf-8-sig", errors="replace"))
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def decode_payload(decoder: Decoder[T], payload: bytes, agent: str) -> T:
    try:
        return decode(decoder, payload)
    except DAMAGE as error:
        raise AgentError(f"{agent} sent a hook payload that cannot be read: {error}") from error


def parse_time(text: str | None) -> datetime | None:
    """A record's time. None if it has none that can be read."""
    try:
        return datetime.fromisoformat(text or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def denial(reason: str) -> dict[str, Any]:
    """What a `PreToolUse` hook prints to refuse the call."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def subject_of(arguments: Mapping[str, Any]) -> str:
    """The argument that says most about a tool call, on one line."""
    for key in SUBJECT_KEYS + VAGUER_SUBJECT_KEYS:
        if (value := arguments.get(key)) and isinstance(value, str):
            return " ".join(value[: 4 * LONGEST_SUBJECT].split())[:LONGEST_SUBJECT]
    return ""


def call_fields(
    call: str | None, tool: str | None, arguments: dict[str, Any], subject: str | None = None
) -> dict[str, Any]:
    """The fields of a tool call's `Message`."""
    text = subject_of(arguments) if subject is None else subject
    return {"role": Role.CALL, "text": text, "call": call, "tool": tool, "arguments": arguments}


def result_fields(call: str | None, text: str, failed: bool) -> dict[str, Any]:
    return {"role": Role.RESULT, "text": text, "call": call, "failed": failed}


def parts_text(content: Any) -> str:
    """The text of a string or a list of parts. Any other part, such as an image, is only named."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(
        str(part.get("text", f"[{part.get('type', 'file')}]"))
        for part in content
        if isinstance(part, dict)
    )


def intact_lines(decoder: Decoder[T], data: bytes | Iterable[bytes]) -> Iterator[tuple[T, bytes]]:
    """Each readable record with its line. The others were counted when they were parsed."""
    for line in io.BytesIO(data) if isinstance(data, bytes) else data:
        try:
            yield decode(decoder, line), line.rstrip() + b"\n"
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


def patched_paths(patch: object) -> list[str]:
    """The files that a text in OpenAI's `apply_patch` format names."""
    return _PATCHED.findall(patch) if isinstance(patch, str) else []


def first_record(decoder: Decoder[T], file: BinaryIO) -> T | None:
    """The first record of the decoder's shape near the start. The file is closed afterwards."""
    with file:
        records = intact_lines(decoder, islice(file, OPENING_LINES))
        return next((record for record, _ in records), None)


def absolute(cwd: Path | str, *paths: object) -> tuple[str, ...]:
    """Those of a tool's arguments that are paths, made absolute."""
    return tuple(
        os.path.normpath(os.path.join(cwd, path))
        for path in paths
        if isinstance(path, str) and path and "\0" not in path
    )


class LineParser(TranscriptParser, Generic[T]):
    """Reads a transcript that has one JSON record on each line."""

    decoder: Decoder[T]

    def feed(self, data: bytes, offset: int) -> Parsed:
        parsed = Parsed()
        for line in io.BytesIO(data):
            start, offset = offset, offset + len(line)
            try:
                self.read(decode(self.decoder, line), start, offset, parsed)
            except DAMAGE:
                parsed.damaged += not line.isspace()
        return parsed

    @abstractmethod
    def read(self, record: T, start: int, end: int, parsed: Parsed) -> None:
        """Add what one record holds to `parsed`."""


class UnparsedFile(TranscriptParser):
    """For a side file that is kept only so that a fork can have it."""

    def feed(self, data: bytes, offset: int) -> Parsed:
        return Parsed()
