"""Records as JSON, compressed or not."""

import json
from typing import Any, TypeVar

import msgspec
import zstandard

Value = TypeVar("Value")

DAMAGE = (ValueError, TypeError, msgspec.ValidationError, zstandard.ZstdError)


def encode(value: Any) -> bytes:
    # msgspec's own encoder refuses the surrogates that stand for a path's undecodable bytes.
    text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="surrogatepass")


def decode(kind: type[Value], data: bytes, *, compressed: bool = False) -> Value:
    """Raises one of `DAMAGE`."""
    return msgspec.convert(json.loads(zstandard.decompress(data) if compressed else data), kind)


def compress(data: bytes) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)
