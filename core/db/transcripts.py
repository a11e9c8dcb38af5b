"""Our copy of the agents' transcripts: compressed chunks, in the order that they were appended."""

from collections.abc import Iterator

import zstandard

from ..model.errors import StoreError
from ..model.records import Chunk
from .reader import Reader

MAIN_FILE = ""


def pack(conversation: str, file: str, start: int, data: bytes) -> Chunk:
    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
    return Chunk(conversation=conversation, file=file, start=start, size=len(data), data=packed)


def unpack(chunk: Chunk) -> bytes:
    try:
        return zstandard.decompress(chunk.data)
    except zstandard.ZstdError as error:
        raise StoreError(f"Our copy of a transcript is damaged: {error}.") from error


def stored_size(reader: Reader, conversation: str, file: str = MAIN_FILE) -> int:
    sql = "SELECT start + size FROM chunks WHERE conversation = ? AND file = ? ORDER BY start DESC"
    return reader.value(f"{sql} LIMIT 1", conversation, file) or 0


def side_files(reader: Reader, conversation: str) -> list[str]:
    sql = "SELECT DISTINCT file FROM chunks WHERE conversation = ? AND file != ?"
    return [row[0] for row in reader.rows(sql, conversation, MAIN_FILE)]


def pieces(reader: Reader, conversation: str, file: str = MAIN_FILE) -> Iterator[tuple[int, bytes]]:
    """Each chunk's offset and bytes, one at a time."""
    start = 0
    where = "conversation = ? AND file = ? AND start >= ? ORDER BY start"
    while chunk := reader.first_where(Chunk, where, conversation, file, start):
        yield chunk.start, unpack(chunk)
        start = chunk.start + chunk.size


def read(reader: Reader, conversation: str, file: str = MAIN_FILE, end: int | None = None) -> bytes:
    data = bytearray()
    for start, piece in pieces(reader, conversation, file):
        if end is not None and start >= end:
            break
        data += piece
    return bytes(data[:end])
