"""Syntax highlighting, computed lazily for the lines that are shown."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from posixpath import basename
from typing import TYPE_CHECKING

from turntree.styles.themes import Ink

from .spans import Span, readable

if TYPE_CHECKING:
    from pygments.lexer import Lexer

LONG_LINE = 1000
"""A line with more characters than this is abridged, and has no syntax colours."""

_REACH = 300
"""The most lines to lex in order to learn the lexer's state. Beyond that, it is guessed."""

_WINDOW = 2000
_INKS = {
    "Keyword.Type": "type",
    "Keyword.Constant": "number",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String.Doc": "comment",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "function",
    "Name.Builtin": "function",
    "Name.Decorator": "function",
    "Name.Tag": "function",
    "Name.Attribute": "type",
    "Name.Class": "type",
    "Name.Exception": "type",
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Generic.Heading": "function",
    "Generic.Subheading": "function",
    "Generic.Inserted": "added",
    "Generic.Deleted": "removed",
}

_Token = tuple[int, int, str]


@lru_cache(maxsize=256)
def lexer_for(path: str = "", language: str = "") -> "Lexer | None":
    # Pygments' own look-up by file name compiles a thousand patterns and scans for plug-ins.
    from pygments.lexers import get_lexer_by_name

    name = basename(path)
    known = _aliases()
    alias = known.get(language.lower()) or known.get(name) or known.get(f"*.{name.split('.')[-1]}")
    return get_lexer_by_name(alias) if alias else None


@cache
def _aliases() -> dict[str, str]:
    """A lexer's name for each language, file name and `*.suffix`."""
    from pygments.lexers import get_all_lexers

    known = {
        key: aliases[0]
        for _, aliases, patterns, _ in reversed(list(get_all_lexers(plugins=False)))
        for key in (*aliases, *patterns)
        if aliases
    }
    return known | {"*.sql": "sql", "*.html": "html", "*.xml": "xml", "*.h": "c", "*.tcss": "scss"}


class Highlighter:
    def __init__(self, lines: Sequence[bytes], lexer: "Lexer | None") -> None:
        self._lines = lines
        self._lexer = lexer
        self._done: dict[int, list[_Token]] = {}
        self._stream: Iterator[list[_Token]] = iter(())
        self._next = self._end = 0
        self._lock = threading.Lock()

    def spans(self, index: int, ink: Ink) -> list[Span]:
        """The colours of one line, as `readable` gives it."""
        if self._lexer is None:
            return []
        with self._lock:
            if index not in self._done:
                if not self._next <= index < min(self._next + _REACH, self._end):
                    self._next = self._restart_point(index)
                    self._end = self._next + _WINDOW
                    self._stream = _lex(self._lexer, self._lines[self._next : self._end])
                for number in range(self._next, index + 1):
                    self._done.setdefault(number, next(self._stream, []))
                self._next = index + 1
        return [(start, end, getattr(ink, name)) for start, end, name in self._done[index]]

    def _restart_point(self, index: int) -> int:
        """A line to start lexing at. One unindented after a blank is rarely inside a string."""
        if index < _REACH:
            return 0
        for number in range(index, index - _REACH, -1):
            if self._lines[number][:1].isalpha() and self._lines[number - 1].isspace():
                return number
        return index - _REACH // 3


def _lex(lexer: "Lexer", lines: Sequence[bytes]) -> Iterator[list[_Token]]:
    text = "".join(f"{readable(line) if len(line) <= LONG_LINE else ''}\n" for line in lines)
    tokens: list[_Token] = []
    column = 0
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        for number, piece in enumerate(value.split("\n")):
            if number:
                yield tokens
                tokens, column = [], 0
            if piece and (name := _ink_name(kind)):
                tokens.append((column, column + len(piece), name))
            column += len(piece)


@cache
def _ink_name(kind: tuple[str, ...]) -> str | None:
    names = (".".join(kind[:length]) for length in range(len(kind), 0, -1))
    return next((_INKS[name] for name in names if name in _INKS), None)
