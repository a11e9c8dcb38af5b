"""Changes as a patch that `git apply` takes.

Empty folders, and permission bits other than the executable one, have no place in that format.
"""

import os
import re
import zlib
from base64 import b85encode
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..model.files import Entry, EntryKind, FileChange, Hunk
from .diff import content, hunks_between, is_binary
from .store import ObjectStore

_NO_BLOB = "0" * 40
_NEEDS_ESCAPE = re.compile(rb'[^\x20-\x7e]|["\\]')
_BINARY_LINE_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


class Sides(NamedTuple):
    before: bytes
    after: bytes
    hunks: Sequence[Hunk] | None = None
    """The hunks to write, if not those of a plain diff."""


def patch(store: ObjectStore, changes: Iterable[FileChange]) -> Iterator[bytes]:
    """Yield each file's patch. Skipped files have none, as their new contents are unknown."""
    for change in (each for each in changes if not each.skipped):
        old, new = (entry if entry and entry.blob else None for entry in (change.old, change.new))
        differ = _as_git_sees(old) != _as_git_sees(new)
        sides = Sides(content(store, old), content(store, new)) if differ else Sides(b"", b"")
        yield from file_patch(change.old_path or change.path, change.path, old, new, sides)


def file_patch(
    old_path: str, path: str, old: Entry | None, new: Entry | None, sides: Sides
) -> Iterator[bytes]:
    """One patch, or two where a file and a symlink change places, or none."""
    if old and new and old.kind is not new.kind:
        yield b"".join(_file(old_path, old_path, old, None, Sides(sides.before, b"")))
        yield b"".join(_file(path, path, None, new, Sides(b"", sides.after)))
    elif old_path != path or _as_git_sees(old) != _as_git_sees(new):
        yield b"".join(_file(old_path, path, old, new, sides))


def _file(
    old_path: str, path: str, old: Entry | None, new: Entry | None, sides: Sides
) -> Iterator[bytes]:
    (old_mode, old_blob), (new_mode, new_blob) = _as_git_sees(old), _as_git_sees(new)
    left, right = _quote(f"a/{old_path}"), _quote(f"b/{path}")
    yield b"diff --git %b %b\n" % (left, right)
    if old is None:
        yield f"new file mode {new_mode}\n".encode()
    elif new is None:
        yield f"deleted file mode {old_mode}\n".encode()
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n".encode()
    if old_path != path:
        yield b"rename from %b\nrename to %b\n" % (_quote(old_path), _quote(path))
    if old_blob == new_blob:
        return
    mode = f" {new_mode}" if old_mode == new_mode else ""
    yield f"index {old_blob}..{new_blob}{mode}\n".encode()

    before, after, hunks = sides
    if is_binary(before) or is_binary(after):
        yield b"GIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)  # lets `git apply --reverse` work
    elif before != after:
        for marker, name, entry in ((b"---", left, old), (b"+++", right, new)):
            shown = name if entry else b"/dev/null"
            yield b"%b %b%b\n" % (marker, shown, b"\t" if b" " in shown else b"")
        yield from _text(_plain_hunks(before, after) if hunks is None else hunks)


def _plain_hunks(before: bytes, after: bytes) -> list[Hunk]:
    return [replace(each, heading=each.heading[:80]) for each in hunks_between(before, after)]


def _text(hunks: Sequence[Hunk]) -> Iterator[bytes]:
    for hunk in hunks:
        header = b"@@ -%b +%b @@ %b" % (_span(hunk.old), _span(hunk.new), hunk.heading)
        yield header.rstrip() + b"\n"
        for line in hunk.lines:
            yield line.sign.encode() + line.data
            if not line.data.endswith(b"\n"):
                yield b"\n\\ No newline at end of file\n"


def _literal(data: bytes) -> Iterator[bytes]:
    yield b"literal %d\n" % len(data)
    packed = zlib.compress(data)
    for start in range(0, len(packed), len(_BINARY_LINE_LENGTHS)):
        piece = packed[start : start + len(_BINARY_LINE_LENGTHS)]
        yield b"%c%b\n" % (_BINARY_LINE_LENGTHS[len(piece) - 1], b85encode(piece, pad=True))
    yield b"\n"


def _span(lines: range) -> bytes:
    if len(lines) == 1:
        return b"%d" % lines.stop
    return b"%d,%d" % (lines.start + bool(lines), len(lines))


def _as_git_sees(entry: Entry | None) -> tuple[str, str]:
    """An entry's git mode and blob id."""
    if entry is None or entry.blob is None:
        return "", _NO_BLOB
    if entry.kind is EntryKind.SYMLINK:
        return "120000", entry.blob
    return "100755" if entry.mode & 0o100 else "100644", entry.blob


def _quote(path: str) -> bytes:
    raw = os.fsencode(path)
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%b"' % escaped
