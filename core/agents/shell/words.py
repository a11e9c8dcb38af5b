"""Expanding a word as bash does: braces, `~`, variables, globs and quotes.

Words are built as patterns, in which a backslash marks each special character that was quoted.
"""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from tree_sitter import Node

from .syntax import INVALID, Script

Word = str | None
"""None stands for any number of words that cannot be known."""

MATCH_LIMIT = 1000
"""The most words that braces or a glob expand to."""
LONGEST_WITH_BRACES = 1024

_SPLIT = "\0"
_BARE = ("word", "number", "$", "simple_expansion", "brace_expression", "==", "=~")
_SPECIAL = re.compile(r"[\\*?\[\]{},~]")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_EXPANDED = re.compile(r"\\(?P<escaped>.)|\$(?P<name>[A-Za-z_]\w*|[\d@*#?$!-])", re.DOTALL)
_BRACED = re.compile(r"\$\{(?P<name>\w+)(?::?[-=?][^{}]*|%(?P<suffix>[\w./*]+))?\}")
_WILDCARD = re.compile(r"(?<!\\)(?:\\\\)*[*?\[]")
_TILDE = re.compile(r"^(of=)?~([^/]*)")


class _UnknownError(Exception):
    pass


class Expander:
    """`variables` holds those whose values are known. `PWD` is the working directory."""

    def __init__(self, script: Script, variables: Mapping[str, str], deadline: float) -> None:
        self._script, self._variables, self._deadline = script, variables, deadline

    def words(self, parts: list[Node]) -> list[Word]:
        try:
            if not self._script.is_whole(parts):
                return [None]
            fields = self._pattern(parts, splits=True).split(_SPLIT)
            is_quoted = any(part.type.endswith("string") for part in parts)
            patterns = [each for field in fields if field or is_quoted for each in _braces(field)]
            return [word for each in patterns for word in self._matches(self._with_home(each))]
        except _UnknownError:
            return [None]

    def value(self, parts: list[Node]) -> Word:
        """The right side of an assignment, which is neither split nor matched against files."""
        try:
            return _ESCAPED.sub(r"\1", self._with_home(self._pattern(parts, splits=False)))
        except _UnknownError:
            return None

    def _pattern(self, parts: list[Node], splits: bool) -> str:
        pattern, bare = "", ""
        for part in parts:
            if part.type in _BARE:
                bare += self._script.text(part)
            elif part.type == "concatenation":
                pattern += self._bare(bare, splits) + self._pattern(part.children, splits)
                bare = ""
            else:
                pattern += self._bare(bare, splits) + self._part(part, splits)
                bare = ""
        pattern += self._bare(bare, splits)
        if INVALID in pattern or any(part.has_error for part in parts):
            raise _UnknownError
        return pattern

    def _bare(self, text: str, splits: bool) -> str:
        def expand(found: re.Match[str]) -> str:
            if found["name"]:
                return _unquoted(self._variable(found["name"]), splits)
            return "" if found["escaped"] == "\n" else _quoted(found["escaped"])

        if text.endswith("$") and not text.endswith("\\$"):  # the start of `$"text"` or `$$`
            raise _UnknownError
        return _EXPANDED.sub(expand, text)

    def _part(self, part: Node, splits: bool) -> str:
        text = self._script.text(part)
        if part.type == "raw_string":
            return _quoted(text[1:-1])
        if part.type == "ansi_c_string" and "\\" not in text:
            return _quoted(text[2:-1])
        if part.type == "string":
            return _quoted(self._string(part))
        return _unquoted(self._substituted(text), splits)

    def _string(self, string: Node) -> str:
        def expand(found: re.Match[str]) -> str:
            if found["name"]:
                return self._variable(found["name"])
            return found["escaped"].strip("\n") if found["escaped"] in '$`"\\\n' else found[0]

        value, at = "", string.start_byte + 1
        for part in string.named_children:
            if part.type not in ("string_content", "simple_expansion"):
                text = self._script.text(part)
                spaces = text[: len(text) - len(text.lstrip())]  # the grammar includes them
                value += _EXPANDED.sub(expand, self._script.between(at, part.start_byte))
                value, at = value + spaces + self._substituted(text.lstrip()), part.end_byte
        return value + _EXPANDED.sub(expand, self._script.between(at, string.end_byte - 1))

    def _substituted(self, text: str) -> str:
        if text in ("$(pwd)", "`pwd`"):
            return self._variable("PWD")
        found = _BRACED.fullmatch(text)
        if not found or not (value := self._variable(found["name"])):
            raise _UnknownError
        if suffix := found["suffix"]:
            starts = (n for n in range(len(value), -1, -1) if fnmatchcase(value[n:], suffix))
            return value[: next(starts, None)]
        return value

    def _variable(self, name: str) -> str:
        if name not in self._variables:
            raise _UnknownError
        return self._variables[name]

    def _with_home(self, pattern: str) -> str:
        if not (found := _TILDE.match(pattern)):
            return pattern
        user = found[2]
        if user and not re.fullmatch(r"[A-Za-z_][\w.-]*", user, re.ASCII):
            raise _UnknownError
        home = os.path.expanduser(f"~{user}") if user else self._variable("HOME")
        return (found[1] or "") + _quoted(home) + pattern[found.end() :]

    def _matches(self, pattern: str) -> list[Word]:
        """The files that a glob matches now or, as in bash if there are none, the word itself."""
        literal = _ESCAPED.sub(r"\1", pattern)
        if not _WILDCARD.search(pattern):
            return [literal]
        directory = "/" if pattern.startswith("/") else self._variable("PWD")
        found, cut_short = [""], False
        for number, name in enumerate(pattern.split("/")):
            above = [f"{path}/" for path in found] if number else found
            if not _WILDCARD.search(name):
                found = [path + _ESCAPED.sub(r"\1", name) for path in above]
                continue
            found = list(islice(self._named(directory, above, name), MATCH_LIMIT))
            cut_short |= len(found) == MATCH_LIMIT
        there = sorted(path for path in found if os.path.lexists(os.path.join(directory, path)))
        return [*there, None] if cut_short else [*there] or [literal]

    def _named(self, directory: str, folders: list[str], pattern: str) -> Iterator[str]:
        glob = _ESCAPED.sub(lambda found: f"[{found[1]}]", pattern.replace("[^", "[!"))
        for folder in folders:
            # A folder that the shell cannot list has no matches for it either.
            with (
                suppress(OSError, ValueError),
                os.scandir(os.path.join(directory, folder)) as names,
            ):
                for name in (each.name for each in names):
                    if time.thread_time() > self._deadline:
                        raise _UnknownError
                    if fnmatchcase(name, glob) and (name[0] != "." or pattern[0] == "."):
                        yield folder + name


def _quoted(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _unquoted(value: str, splits: bool) -> str:
    """A variable's value outside quotes is split at spaces, and its wildcards count."""
    pattern = re.sub(r"[\\{},~]", r"\\\g<0>", value)
    return re.sub(r"[ \t\n]+", _SPLIT, pattern) if splits else pattern


def _braces(pattern: str) -> list[str]:
    if not (opening := _ESCAPED.sub("", pattern).count("{")):
        return [pattern]
    if opening > 8 or len(pattern) > LONGEST_WITH_BRACES:
        raise _UnknownError
    import bracex  # few commands need it

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MATCH_LIMIT)
    except (bracex.ExpansionLimitException, OverflowError) as error:
        raise _UnknownError from error
