"""A new Claude Code conversation from the first part of an old one.

The records are kept byte for byte: the API rejects thinking blocks whose history was edited, and
compaction refers to records by id. The file's name alone sets the session id.
"""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from ..base import Environment
from ..files import write_private
from ..records import intact_lines
from ..saved import SavedTranscript
from .folders import config_folder, project_key

# These are written out of order, so they can tell of what came after the cut. The rest describe
# the old session's totals and file backups.
_LEFT_OUT = re.compile(
    "queue-operation|last-prompt|call-started|tools-used|api-request|summary"
    "|cost-state|file-history"
)
_PARENT = re.compile(rb'"parentUuid":\s*"[^"]*"')


class _Link(Struct, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    timestamp: Any = None


def write_fork(saved: SavedTranscript, directory: Path, env: Environment) -> Path:
    records = list(_records(saved.data))
    data = b"".join(line for _, line in records)
    cut_at = max((str(link.timestamp) for link, _ in records if link.uuid), default="")
    path = config_folder(env) / "projects" / project_key(directory) / f"{uuid.uuid4()}.jsonl"
    for name, content in saved.side_files.items():
        side = PurePosixPath(name)
        mention = side.name.partition(".")[0].removeprefix("agent-").encode()
        if side.is_absolute() or ".." in side.parts or mention not in data:
            continue
        if side.suffix == ".jsonl":
            content = b"".join(
                line for link, line in _records(content) if str(link.timestamp or "") <= cut_at
            )
        write_private(path.with_suffix("") / side, content)
    write_private(path, data)
    return path


def _records(data: bytes) -> Iterator[tuple[_Link, bytes]]:
    """The records worth keeping, with `parentUuid` repaired where a parent is missing.

    Claude Code walks back from the last record, and forgets all that lies before a break.
    """
    links = list(intact_lines(_Link, data))
    known = {link.uuid for link, _ in links} | {None}
    previous: dict[bool, str] = {}
    for link, line in links:
        if link.uuid is None:
            if not _LEFT_OUT.match(link.type):
                yield link, line
            continue
        if link.parent_uuid not in known:
            parent = encode(previous.get(bool(link.is_sidechain)))
            line = (b'"parentUuid":' + parent).join(_PARENT.split(line, maxsplit=1))
        previous[bool(link.is_sidechain)] = link.uuid
        yield link, line
