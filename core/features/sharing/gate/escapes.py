"""Unescaping JSON text, and mapping offsets back to the original bytes.

Agents put JSON inside JSON strings, so text is unescaped more than once. Colour codes and the zero
bytes of printed UTF-16 are dropped too, since they can occur inside a value.
"""

import codecs
import json
import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from itertools import accumulate

QUOTE = b"\x01"
"""In a view of JSON, this stands for each quote that begins or ends a string."""

_DEPTH = 3
_ESCAPE = re.compile(
    rb"(\x00|\x1b\[[0-9;]{0,20}[mK]|\\u001[bB]\[[0-9;]{0,20}[mK]|"
    rb'\\(?:["\\/nrt]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}))'
)


class View:
    def __init__(self, text: bytes, outer: "View | None" = None) -> None:
        self.text = text
        self._outer = outer

    def unescaped(self) -> "View | None":
        """A view with one level of escapes removed, or None if there are no escapes."""
        parts = _ESCAPE.split(self.text)
        if len(parts) == 1:
            return None
        parts[1::2] = map(_meaning, parts[1::2])
        return View(b"".join(parts), self)

    def original(self, offset: int) -> int:
        if self._outer is None:
            return offset
        places, saved = self._shifts
        return self._outer.original(offset + saved[bisect_left(places, offset)])

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """The offset of each removed escape, and the total bytes removed before it."""
        assert self._outer is not None
        escapes = list(_ESCAPE.finditer(self._outer.text))
        saved = [0, *accumulate(len(each[0]) - len(_meaning(each[0])) for each in escapes)]
        return [each.start() - less for each, less in zip(escapes, saved, strict=False)], saved


def views(data: bytes, is_json: bool) -> list[View]:
    """The data at each level of unescaping, the most unescaped last."""
    if is_json:
        marked = data.replace(b"\\\\", b"\x02\x02").replace(b'\\"', b"\x03\x03")
        marked = marked.replace(b'"', QUOTE)
        view = View(marked.replace(b"\x03\x03", b'\\"').replace(b"\x02\x02", b"\\\\"))
        found = [view.unescaped() or view]
    else:
        found = [View(data)]
    while len(found) < _DEPTH and (inner := found[-1].unescaped()):
        found.append(inner)
    return found


def as_utf8(data: bytes) -> bytes:
    """A file's text without a byte order mark. PowerShell writes UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


@lru_cache(maxsize=4096)
def _meaning(escape: bytes) -> bytes:
    if escape in (b"\0", b"\\u0000") or b"[" in escape:
        return b""
    character: str = json.loads(b'"%b"' % escape)
    return character.encode(errors="replace").replace(QUOTE, b"?")
