"""A new Gemini CLI session from the first part of an old one.

`--session-file` would do this too, but picks the new id only when the user starts it.
"""

import hashlib
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.json import Decoder, encode

from ...model.records import now
from ..base import Environment, SavedTranscript
from ..files import write_private
from ..records import intact_lines
from .folders import chats_folder

_RECORD = Decoder(dict[str, Any])


def write_fork(saved: SavedTranscript, directory: Path, env: Environment) -> tuple[str, Path]:
    directory, native_id = directory.resolve(), str(uuid.uuid4())
    # The times are new because Gemini CLI deletes sessions that look old.
    header = {
        "sessionId": native_id,
        "projectHash": hashlib.sha256(os.fsencode(directory)).hexdigest(),
        "startTime": now(),
        "lastUpdated": now(),
        "kind": "main",
    }
    lines = [encode(header) + b"\n"]
    for record, line in intact_lines(_RECORD, saved.data):
        match record:
            case {"$set": {"messages": messages}} | {"sessionId": _, "messages": messages}:
                lines.append(encode({"$set": {"messages": messages}}) + b"\n")
            case {"$set": _} | {"sessionId": _}:
                continue
            case _:
                lines.append(line)
    name = f"session-{datetime.now(UTC):%Y-%m-%dT%H-%M}-{native_id[:8]}.jsonl"
    path = chats_folder(directory, env) / name
    write_private(path, b"".join(lines))
    return native_id, path
