"""git's loose objects: one zlib stream to a file.

libgit2 is no use for them. It never returns from reading a truncated one. Its writer would touch a
hard-linked pack, which is the user's file too, and keep the interpreter's lock while it compresses.
"""

import zlib

TORN = (ValueError, zlib.error)
DAMAGE = (OSError, *TORN)

_STORED_PLAIN = 4 << 20


def encode(kind: str, data: bytes) -> bytes:
    # Compression would double a step's work, so only large files get it before a repack.
    deflate = zlib.compressobj(1 if kind == "blob" and len(data) > _STORED_PLAIN else 0)
    opening = deflate.compress(f"{kind} {len(data)}\0".encode())
    return opening + deflate.compress(data) + deflate.flush()


def read(file: str) -> tuple[str, bytes]:
    """A loose object's kind and bytes. Raises one of `DAMAGE`."""
    with open(file, "rb") as stream:
        opening, _, data = zlib.decompress(stream.read()).partition(b"\0")
    return opening.partition(b" ")[0].decode(), data


def header(file: str) -> tuple[str, int]:
    """A loose object's kind and size, read from its header. Raises one of `DAMAGE`."""
    with open(file, "rb") as stream:
        start = zlib.decompressobj().decompress(stream.read(1024), 32)
    kind, size = start[: start.index(b"\0")].decode().split()
    return kind, int(size)
