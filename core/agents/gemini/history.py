"""The sessions that Gemini CLI already has, in its present format and the one before."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any, BinaryIO, Literal

from msgspec import Struct
from msgspec.json import Decoder, encode

from ..base import Environment, Provenance
from ..records import DAMAGE, NativeId, decode, first_record
from .folders import OWNER_FILE, gemini_home


class _Header(Struct, rename="camel"):
    session_id: NativeId
    project_hash: str = ""


class _Message(Struct):
    id: NativeId
    type: Literal["user", "gemini"]


_MESSAGE = Decoder(_Message)
_HEADER = Decoder(_Header)
_DOCUMENT = Decoder(dict[str, Any])


def sessions(env: Environment) -> list[Path]:
    found = set(gemini_home(env).glob("tmp/*/chats/session-*.json*"))
    # Resuming an old `.json` session copies it to `.jsonl`.
    return sorted(p for p in found if p.suffix == ".jsonl" or p.with_suffix(".jsonl") not in found)


def provenance(transcript: Path) -> Provenance | None:
    if (header := first_record(_HEADER, open_as_lines(transcript))) is None:
        if (message := first_record(_MESSAGE, open_as_lines(transcript))) is None:
            return None
        header = _Header(message.id)  # Its own is damaged.
    # Old project folders are named by a hash, and say nothing else of their project.
    project = transcript.parent.parent
    for marker in (project / OWNER_FILE, *project.parent.glob(f"*/{OWNER_FILE}")):
        owner = marker.read_bytes().strip() if marker.exists() else b""
        if owner and (marker.parent == project or _hash(owner) == header.project_hash):
            return Provenance(header.session_id, Path(os.fsdecode(owner)))
    return Provenance(header.session_id, None)


def open_as_lines(transcript: Path) -> BinaryIO:
    if transcript.suffix != ".json":
        return transcript.open("rb")
    data = transcript.read_bytes()
    try:
        header = decode(_DOCUMENT, data)
        messages = header.pop("messages", [])
        return io.BytesIO(b"".join(encode(record) + b"\n" for record in [header, *messages]))
    except (*DAMAGE, TypeError):
        return io.BytesIO(data.replace(b"\n", b" ") + b"\n")  # It counts as one damaged record.


def _hash(owner: bytes) -> str:
    return hashlib.sha256(owner).hexdigest()
