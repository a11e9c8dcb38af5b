"""Extracting from a private file the values that must be masked wherever else they appear."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from . import secrets
from .escapes import QUOTE, views
from .false_positives import is_ordinary, is_placeholder, is_secret_name, looks_random

SHORTEST_START = 6
SHORTEST_WORD = 8
SHORTEST_PROSE = 16

_COMMENT = re.compile(rb"(?:#+|;+|//(?= ))\s*")
_SETTING = re.compile(rb"(?:export +|set +|- +)?[\"']?([^\s=\"']+?)[\"']?\s*(?:=|:\s)\s*(.*)")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"(?!\S*[^\s,;])|\'([^\']*)\'(?!\S*[^\s,;])')
_LITERAL = re.compile(
    rb"""([\w.-]{1,80})["']?\]?\s*(?:=>|[=:,])\s*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)')"""
)
_MULTILINE = re.compile(
    rb"""^(?:export +)?(\w+) *= *(["'`])(?=(?:(?!\2).)*\n)((?:(?!\2)[\s\S]){1,8000})\2\s*$""",
    re.MULTILINE,
)
_EXPANSION = re.compile(rb"\$\{\w+(?::?[-=])?|\}")
_SIGNS = [
    *(sign + quote for sign in (b"=", b" = ", b": ") for quote in (b"", b'"', b"'")),
    *(b'": "', b'":"', b'": ', b"': '"),
]
"""The separators between a name and its value in shell, YAML, JSON and Python output."""
_NETRC = re.compile(rb"\b(password|account)\s+(\S+)")
_PGPASS = re.compile(rb"(?:[^:\s]*:){4}(\S+)|[^:\s]+:([^:/\s]\S*)")
_CHOICE_NAME = re.compile(
    rb"(?i)(provider|driver|backend|adapter|engine|module|class|format|storage|connection|channel"
    rb"|strategy|type|theme|dir|folder|(cache|sort|order|primary|foreign|partition)_key)\Z"
)
_CHOICE = re.compile(rb"[A-Za-z_./-]+")
_PLAIN_NAME = re.compile(rb"(?i)(model|env|level|region|version|locale|lang|tz|zone|mode)\Z")


class Kind(IntEnum):
    """Where a value is masked. Each kind covers more than the one before."""

    AFTER_ITS_NAME = auto()
    """Masked only after its name, being too short or too like a word to tell from other text."""
    PROSE = auto()
    """Masked in any text, but a file that repeats it is not withheld."""
    DISTINCT = auto()
    """Masked anywhere, unless the project's committed files have it too."""
    SECRET = auto()


class Value(NamedTuple):
    text: bytes
    kind: Kind
    name: bytes = b""
    lead: bytes = b""
    """The text that must directly precede the value."""
    source: str = ""
    """The private file that has it, or the kind of pattern that found it."""


def as_repeated(secret: bytes, kind: str) -> Iterator[Value]:
    """The values to search for elsewhere, given a secret that a pattern found."""
    for line in map(bytes.strip, secret.replace(QUOTE, b"\n").splitlines()):
        # A password such as `postgres` is also an ordinary word.
        if len(line) >= SHORTEST_WORD and (not line.isalpha() or looks_random(line)):
            yield Value(line, Kind.SECRET, source=kind)


def values_in(data: bytes, every_line: bool, bare_strings: bool) -> Iterator[Value]:
    """Extract values. Without `every_line`, as for code or tool output, only definite secrets.

    With `bare_strings`, as in YAML, a word with no quotes is a value and not a variable.
    """
    found = [*_literals(data), *(each for line in data.splitlines() for each in _line(line))]
    found += _continued_lines(data)
    if not every_line:
        found = [each for each in found if _is_secret_literal(each, data, bare_strings)]
    yield from found
    text = views(data, is_json=False)[-1].text
    for match in secrets.find(text):
        for line in text[match.start : match.end].splitlines():
            yield from _setting(b"secret", line.strip(), b"", shown=b"")


def _is_secret_literal(value: Value, data: bytes, bare_strings: bool) -> bool:
    if not is_secret_name(value.name) or value.name.lower() == b"key":
        return False
    if bare_strings:
        return True
    quoted = b'"%b"' % value.text in data or b"'%b'" % value.text in data
    return value.kind is Kind.SECRET and (quoted or looks_random(value.text))


def _literals(data: bytes) -> Iterator[Value]:
    """Quoted values, of which JSON and code can have many on a line."""
    for match in _LITERAL.finditer(data):
        group = 2 if match[2] is not None else 3
        yield from _setting(match[1], match[group], data[match.start() : match.start(group)])
        yield from _literals(match[group].replace(b'\\"', b'"'))  # a value can itself be JSON


def _continued_lines(data: bytes) -> Iterator[Value]:
    """The lines of each multi-line quoted value."""
    for match in _MULTILINE.finditer(data):
        for line in map(bytes.strip, match[3].splitlines()):
            if len(line) >= SHORTEST_START and line[:1] != b"-" and _kind_of(b"", line):
                yield Value(line, Kind.PROSE, match[1])


def _line(whole: bytes) -> Iterator[Value]:
    whole = whole.strip()
    comment = _COMMENT.match(whole)
    line = whole[comment.end() :] if comment else whole
    setting = _SETTING.fullmatch(line)
    if line.startswith(b"-----") or len(_LITERAL.findall(line)) > 1:
        return
    if setting and (setting[2].strip(b"=") or not looks_random(line)):
        name, rest, lead = setting[1], setting[2], line[setting.start(1) : setting.start(2)]
        if quoted := _QUOTED.match(rest):
            value, remark = quoted[1] or quoted[2] or b"", rest[quoted.end() :]
            lead += rest[:1]
        else:
            value, _, remark = rest.partition(b" #")
            value = value.strip().lstrip(b"\"'").strip(b"`")
        yield from _setting(name, value, lead)
        yield from _words(remark.strip(b" #,;"))
        return
    for name, value in _NETRC.findall(line):
        yield from _setting(b"password", value, name + b" ")
    if not comment and (fields := _PGPASS.fullmatch(line)):
        yield from _setting(b"password", fields[1] or fields[2], b"")
    yield from _words(line.strip(b"\"',"))


def _words(line: bytes) -> Iterator[Value]:
    words = line.split()
    if len(words) > 1 and len(line) >= SHORTEST_PROSE:
        yield Value(line, Kind.PROSE)
    for word in words:
        if (len(words) == 1 and word[0] not in b"[<") or looks_random(word):
            yield from _setting(b"", word, b"")


def _setting(name: bytes, value: bytes, lead: bytes, shown: bytes | None = None) -> Iterator[Value]:
    shown = name if shown is None else shown
    if len(parts := _EXPANSION.split(value)) > 2 and b"${" in value:  # as in `${KEY:-default}`
        for part in parts:
            if is_secret_name(name) or looks_random(part):
                yield from _setting(name, part, b"", shown)
    kind = _kind_of(name, value)
    if kind is None or (kind is Kind.AFTER_ITS_NAME and not lead):
        return
    yield Value(value, kind, shown, lead if kind is Kind.AFTER_ITS_NAME else b"")
    if kind is Kind.AFTER_ITS_NAME and (name.isupper() or is_secret_name(name)):
        yield from (Value(value, kind, shown, name + sign) for sign in _SIGNS)
    if kind >= Kind.DISTINCT:
        # Also match the value with escapes expanded, and URL-encoded or decoded.
        loaded = re.sub(rb"\\(.)", lambda each: b"\n" if each[1] == b"n" else each[1], value)
        in_url = quote_from_bytes(value, "").encode(), unquote_to_bytes(value)
        for form in sorted({*loaded.splitlines(), *in_url} - {value}):
            if len(form) >= SHORTEST_WORD and not form.startswith(b"-----") and b"\n" not in form:
                yield Value(form, kind, shown)


def _kind_of(name: bytes, value: bytes) -> Kind | None:
    named = is_secret_name(name)
    if is_placeholder(value) or not re.search(rb"[^\W_]|[\x80-\xff]", value) or QUOTE in value:
        return None
    if looks_random(value):
        return Kind.SECRET
    if is_ordinary(value) and not (named and re.search(rb"\d", value)):
        return Kind.AFTER_ITS_NAME if named and value.lower() not in (b"true", b"false") else None
    is_word = value.isalpha() and len(value) < 12
    is_choice = _CHOICE_NAME.search(name) and _CHOICE.fullmatch(value)
    if len(value) < 6 or _PLAIN_NAME.search(name) or is_choice:
        return Kind.AFTER_ITS_NAME
    if (is_word or value.isdigit()) and not named:
        return Kind.PROSE if len(value) >= SHORTEST_WORD else Kind.AFTER_ITS_NAME
    return Kind.SECRET if named and not is_word else Kind.DISTINCT
