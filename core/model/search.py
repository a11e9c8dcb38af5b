"""A search and its results. Every word must occur, anywhere, in either case."""

import re

from msgspec import Struct

from .errors import RefusedError

LONGEST_QUERY = 10_000
_BEFORE, _EXCERPT = 30, 240


class Hit(Struct, frozen=True):
    kind: str
    """`prompt`, `reply`, `call`, `label`, `path`, `loss` or `git`; or `added` or `removed`."""
    text: str
    """The part around the match."""
    checkpoint: str | None
    session: str
    root: str
    at: str | None
    tool: str | None = None
    path: str | None = None
    agent: str = ""
    title: str = ""
    """`agent` and `title` are the session's."""


class Query:
    def __init__(self, typed: str) -> None:
        if len(typed) > LONGEST_QUERY:
            raise RefusedError(f"A search can be at most {LONGEST_QUERY:,} characters long.")
        self.words = sorted(dict.fromkeys(typed.split()), key=len, reverse=True)
        self._patterns = [re.compile(re.escape(word), re.IGNORECASE) for word in self.words]
        self.any_word = re.compile("|".join(map(re.escape, self.words)), re.IGNORECASE)

    def matches(self, candidate: str) -> bool:
        return all(pattern.search(candidate) for pattern in self._patterns)

    def excerpt(self, whole: str) -> str:
        found = self._patterns[0].search(whole)
        start = max(0, found.start() - _BEFORE) if found else 0
        part = " ".join(whole[start : start + _EXCERPT].split())
        return "…" * (start > 0) + part + "…" * (start + _EXCERPT < len(whole))
