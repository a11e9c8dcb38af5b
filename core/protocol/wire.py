"""What crosses the daemon's socket, apart from hooks: lines of JSON.

A request is `{method, build, params}`. The daemon answers with an empty receipt before it does
anything, then with any number of `{update}` lines, and then `{result}` or `{error}`. So a request
that got no receipt was not begun, and is safe to send again.
"""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from .requests import Request

OUTDATED = "outdated"
RECEIPT = b"{}\n"


def encode(**fields: Any) -> bytes:
    # msgspec's own encoder refuses the surrogates that stand for a path's undecodable bytes.
    return json.dumps(msgspec.to_builtins(fields)).encode() + b"\n"


def encode_request(request: Request[Any], root: Path | None, build: int) -> bytes:
    params = msgspec.to_builtins(request) | {"root": root and str(root)}
    return encode(method=request.wire_name(), build=build, params=params)


@cache
def build() -> int:
    """The newest source mtime, so that a newer client can replace an older daemon."""
    found = os.walk(Path(__file__).parents[1])
    files = (f"{folder}/{name}" for folder, _, names in found for name in names)
    return max(os.stat(file).st_mtime_ns for file in files if file.endswith(".py"))
