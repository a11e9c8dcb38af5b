"""Git's ignore rules. The tests hold every decision against `git check-ignore`.

The rules of a past snapshot are needed as well as those on disk, and for every file of a large
tree, so asking git will not do. libgit2 gets some negations wrong.
"""

import codecs
import os
import re
import string
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from .names import EXACT, Folding

IGNORE_FILE = ".gitignore"

_ANY_BYTE = frozenset(range(1, 256))
_SLASH = ord("/")
_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(32), 127])),
    b"digit": string.digits,
    b"graph": _GRAPHIC,
    b"lower": string.ascii_lowercase,
    b"print": _GRAPHIC + " ",
    b"punct": string.punctuation,
    b"space": " \t\n\r",
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}
_BEFORE_TRAILING_SPACES = re.compile(rb"(?: *(?:\\.?|[^\\ ]))*", re.DOTALL)
_RANGE_END = rb"(?:-(?:\\.|[^\]\\]))?+"
_TOKEN = re.compile(
    rb"(?P<folders>(?<![^/])(?:\*\*+/)+)|(?P<all>(?<![^/])\*\*+(?=\Z|\\/))|(?P<star>\*+)|(?P<one>\?)"
    rb"|\[(?P<negated>[!^]?+)"
    rb"(?P<set>(?:\]%b)?+(?:\[:[^\]]*:\]|(?:\\.|[^\]\\])%b)*+)\]"
    rb"|\\(?P<escaped>.)|(?P<malformed>[\[\\])|." % (_RANGE_END, _RANGE_END),
    re.DOTALL,
)
_MEMBER = re.compile(rb"\[:([^\]]*):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)


def parse_patterns(data: bytes) -> tuple[str, ...]:
    """An ignore file's patterns, without comments, blank lines and trailing spaces."""
    patterns = []
    for line in data.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        match = _BEFORE_TRAILING_SPACES.match(line.removesuffix(b"\r").partition(b"\0")[0])
        if match and match[0] and not line.startswith(b"#"):
            patterns.append(os.fsdecode(match[0]))
    return tuple(patterns)


class Rules(NamedTuple):
    """The patterns in force in one folder, each group with the length of its folder's prefix."""

    groups: tuple[tuple[int, "_Group"], ...] = ()
    folding: Folding = EXACT
    """As in git, only the case of ASCII letters is ever ignored."""

    def extended(self, folder: str, patterns: tuple[str, ...]) -> "Rules":
        """These rules plus higher-priority patterns that are relative to `folder`."""
        if not patterns:
            return self
        prefix = len(_encoded(folder, self.folding)) + 1 if folder else 0
        return Rules(((prefix, _group(patterns, self.folding)), *self.groups), self.folding)

    def match(self, path: str, is_folder: bool) -> bool:
        """Whether a path is ignored, given that the folder it is in is not."""
        raw = _encoded(path, self.folding)
        raw = raw.lower() if self.folding.case else raw
        name_start = raw.rfind(b"/") + 1
        for prefix, group in self.groups:
            for regex, anchored, negated in group.candidates(raw[-1], is_folder):
                if regex.fullmatch(raw, prefix if anchored else name_start):
                    return not negated
        return False


def _encoded(text: str, folding: Folding) -> bytes:
    return os.fsencode(unicodedata.normalize("NFC", text) if folding.form else text)


class _Pattern(NamedTuple):
    regex: re.Pattern[bytes]
    anchored: bool
    negated: bool


class _Group:
    """The compiled patterns of one ignore file."""

    def __init__(self, lines: tuple[str, ...], folding: Folding) -> None:
        self._lines = lines
        self._patterns = []
        for line in (_encoded(line, folding) for line in reversed(lines)):
            glob = line.removeprefix(b"!").removesuffix(b"/")
            if translated := _translate(glob.removeprefix(b"/"), folding.case):
                regex, endings = translated
                self._patterns.append((regex, b"/" in glob, line, endings))
        self.candidates = cache(self._candidates)

    def _candidates(self, last_byte: int, is_folder: bool) -> list[_Pattern]:
        """The few patterns that can match a name with this ending, the last one first."""
        return [
            _Pattern(re.compile(regex, re.DOTALL), anchored, line.startswith(b"!"))
            for regex, anchored, line, endings in self._patterns
            if last_byte in endings and (is_folder or not line.endswith(b"/"))
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Group) and self._lines == other._lines


_group = lru_cache(maxsize=1024)(_Group)


def _translate(glob: bytes, lower_case: bool) -> tuple[bytes, frozenset[int]] | None:
    """A glob's regex and the bytes that a match can end in. None if it can match nothing."""
    regex, starred = b"", None
    endings: frozenset[int] = frozenset()
    for token in _TOKEN.finditer(glob):
        if token["folders"] or token["all"] or token["star"]:
            if starred is not None:
                # Between two stars the first fit is as good as any. Trying the others would
                # take exponential time.
                regex += b"(?>[^/]*?%b)" % starred
            starred = b"" if token["star"] else None
            regex += b"(?:.*/)?" if token["folders"] else b".*" if token["all"] else b""
            endings = _ANY_BYTE
            continue
        endings = _bytes_for(token, lower_case)
        if not endings:
            return None
        piece = b"[^/]" if token["one"] else b"[%b]" % re.escape(bytes(sorted(endings)))
        if starred is None:
            regex += piece
        else:
            starred += piece
    if starred is not None:
        regex += b"[^/]*" + starred
    return regex, endings


def _bytes_for(token: re.Match[bytes], lower_case: bool) -> frozenset[int]:
    if token["malformed"]:
        return frozenset()
    if token["one"]:
        return _ANY_BYTE
    # Git lowers the name, but not a letter of the pattern that is escaped or alone in a set.
    if token["set"] is None:
        return frozenset(token["escaped"] or (token[0].lower() if lower_case else token[0]))
    members: set[int] = set()
    for member in _MEMBER.finditer(token["set"]):
        name, low, high = member.groups()
        if name is None:
            members.add(low[-1])
            span = bytes(range(low[-1], high[-1] + 1)) if high else b""
        elif name in _CLASSES:
            span = _CLASSES[name].encode()
        else:
            return frozenset()
        members.update(span, span.lower() if lower_case else b"")
    return frozenset(_ANY_BYTE - members if token["negated"] else members) - {_SLASH}
