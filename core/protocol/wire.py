"""What crosses the daemon's socket, apart from hooks: lines of JSON.

A request is `{method, build, params}`. The daemon answers with an empty receipt before it does
anything, then with any number of `{update}` lines, and then `{result}` or `{error}`. So a request
that got no receipt was not begun, and is safe to send again.
"""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ..hook import network_settings
from .requests import Request

OUTDATED = "outdated"
RECEIPT = b"{}\n"


def encode(**fields: Any) -> bytes:
    # msgspec's own encoder refuses the surrogates that stand for a path's undecodable bytes.
    return json.dumps(msgspec.to_builtins(fields)).encode() + b"\n"


def encode_request(request: Request[Any], root: Path | None, build: int) -> bytes:
    params = msgspec.to_builtins(request) | {"root": root and str(root)}
    return encode(
        method=request.wire_name(), build=build, params=params, network=network_settings()
    )


@cache
def build() -> int:
    """The newest source mtime, so that a newer client can replace an older daemon."""
    return max(_source_times(str(Path(__file__).parents[1])))


def _source_times(folder: str) -> Iterator[int]:
    for item in os.scandir(folder):
        if item.name.endswith(".py"):
            yield item.stat().st_mtime_ns
        elif item.name != "__pycache__" and item.is_dir(follow_symlinks=False):
            yield from _source_times(item.path)
