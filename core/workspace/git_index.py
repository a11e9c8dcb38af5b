"""Reading the entries of git's index file, as described in `gitformat-index`.

libgit2 does not give their times, and parsing `git ls-files --debug` takes twice as long.
"""

import struct
import sys
from collections.abc import Iterator

_HEADER = struct.Struct(">4sII")
_ENTRY = struct.Struct(">IIII4xI12xI20sH")
_EXTENDED, _NAME_LENGTH = 0x4000, 0x0FFF
_PREFIX_COMPRESSED = 4
_SECOND = 1_000_000_000

IndexEntry = tuple[str, int, int, int, int]
"""A blob, and its file's ctime, mtime, size and inode. The last two are cut to 32 bits."""


def plain_entries(data: bytes) -> Iterator[tuple[str, IndexEntry]]:
    """Each path that is not in conflict, assume-unchanged, skip-worktree or intent-to-add.

    Of a split index, these are only the paths added since it was split. Raises `ValueError` for
    a file in another format, such as one with SHA-256 ids.
    """
    try:
        yield from _entries(data)
    except (struct.error, IndexError) as error:
        raise ValueError("it is cut short") from error


def _entries(data: bytes) -> Iterator[tuple[str, IndexEntry]]:
    signature, version, count = _HEADER.unpack_from(data)
    if signature != b"DIRC" or version not in (2, 3, _PREFIX_COMPRESSED):
        raise ValueError("its version is unknown")
    unpack, fixed, encoding = _ENTRY.unpack_from, _ENTRY.size, sys.getfilesystemencoding()
    start, path = _HEADER.size, b""
    for _ in range(count):
        ctime, ctime_ns, mtime, mtime_ns, inode, size, raw, flags = unpack(data, start)
        name = start + fixed + 2 if flags & _EXTENDED else start + fixed
        if version == _PREFIX_COMPRESSED:
            dropped, name = _number(data, name)
            end = data.index(0, name)
            path, start = path[: len(path) - dropped] + data[name:end], end + 1
        else:
            end = data.index(0, name)
            path, start = data[name:end], end + 8 - (end - start) % 8
        if flags == len(path) <= _NAME_LENGTH:  # no flag is set, as in nearly every entry
            changed, modified = ctime * _SECOND + ctime_ns, mtime * _SECOND + mtime_ns
            entry = raw.hex(), changed, modified, size, inode
            yield path.decode(encoding, "surrogateescape"), entry
        elif flags & _NAME_LENGTH != min(len(path), _NAME_LENGTH):
            raise ValueError("its ids are not SHA-1")


def _number(data: bytes, start: int) -> tuple[int, int]:
    """A number in git's variable-width encoding, and where it ends."""
    value = data[start] & 0x7F
    while data[start] & 0x80:
        start += 1
        value = (value + 1) << 7 | data[start] & 0x7F
    return value, start + 1
