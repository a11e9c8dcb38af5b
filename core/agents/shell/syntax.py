"""Parsing with tree-sitter's bash grammar, within a time limit, and mending what it gets wrong."""

import re
import time
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

SCRIPT_LIMIT = 128 * 1024
PIPE_LIMIT = 1500
"""The grammar takes quadratic time over a pipeline, after it has read all of it."""
INVALID = "\x01"
"""Stands for NUL, which no path can hold."""

_CHUNK = 256
_ESCAPED_NAME = re.compile(r"^([ \t]*)\\(?=[A-Za-z])", re.MULTILINE)
"""The grammar joins a line that starts with `\\rm` to the line before."""
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_ENDS_A_WORD = b" \t\r\n;&|<>()`"


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


class Script:
    """A parsed script. If it is too long, or `deadline` passes, only its start is parsed."""

    def __init__(self, text: str, deadline: float) -> None:
        text = _ESCAPED_NAME.sub(r"\1", _shortened(text)).replace("\0", INVALID)
        self._source = source = text.encode(errors="surrogatepass")

        def read(offset: int, _: object) -> bytes:
            end = offset + _CHUNK
            while end < len(source) and source[end] & 0xC0 == 0x80:  # keep a character whole
                end += 1
            return source[offset:end] if time.thread_time() < deadline else b""

        self.root = Parser(_bash()).parse(read).root_node

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="surrogatepass")

    def rest_of_line(self, node: Node) -> str:
        end = self._source.find(b"\n", node.end_byte)
        return self.between(node.end_byte, len(self._source) if end < 0 else end)

    def words(self, nodes: Iterable[Node]) -> Iterator[list[Node]]:
        """The parts of each word. The grammar splits some words, such as `$A/$B.txt`, in two."""
        word: list[Node] = []
        for node in nodes:
            if word and self.between(word[-1].end_byte, node.start_byte) not in ("", "\\\n"):
                yield word
                word = []
            word += node.children if node.type in ("concatenation", "command_name") else [node]
        if word:
            yield word

    def is_whole(self, word: list[Node]) -> bool:
        """False if a syntax error, such as an open quote, cut the word short."""
        end = word[-1].end_byte
        return self._source[end : end + 1] in _ENDS_A_WORD or self._source.startswith(b"\\\n", end)


def _shortened(text: str) -> str:
    """Cut between commands if possible, so that `cp a b c` never becomes `cp a b`."""
    too_many = next(islice(_PIPE.finditer(text, 0, SCRIPT_LIMIT), PIPE_LIMIT, None), None)
    end = too_many.start() if too_many else SCRIPT_LIMIT
    if len(text) <= end:
        return text
    line_end = text.rfind("\n", 0, end)
    return text[:line_end] if line_end > 0 else f"{text[:end]}$UNKNOWN"
