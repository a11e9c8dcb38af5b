"""A command's directory. Codex leaves it out of the hook, but has written the call by then."""

import json
from pathlib import Path

from ..records import DAMAGE, read_tail

TAIL = 256 * 1024


def workdir_of(transcript: str | None, call: str | None) -> dict[str, str]:
    """The call's `workdir` argument, or nothing."""
    if not (transcript and call):
        return {}
    data, _ = read_tail(Path(transcript), TAIL)
    for line in reversed(data.splitlines()):
        if call.encode() in line and b"workdir" in line:
            try:
                return {
                    "workdir": str(json.loads(json.loads(line)["payload"]["arguments"])["workdir"])
                }
            except (*DAMAGE, LookupError, TypeError):
                continue  # another record about the same call
    return {}
