"""Finding secrets in what is about to leave the machine, and masking them.

The patterns are detect-secrets'. They are applied directly, so its online checks never run.
Masking keeps the length of the text, so positions in a transcript stay true, and JSON stays valid.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from .cues import Cues

MASK = "*"

_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/nrt])')
_MEANINGS = {"n": "\n", "r": "\r", "t": "\t", "u": "?"}
_MASKABLE = re.compile(r'\\.|[^"\n]')
_KEYWORD = re.compile(r"(?:key|pass|pwd|secret|contrase|token)(?=[^\n]{0,40}?[=:\"'])")
_KEY_BODY = re.compile(r"-*(?:\s+(?:\d+\W+)?(?:[\w-]+: .*|[A-Za-z0-9+/=]{4,}(?=\s|$|\")))+")
_REACH = 200
_WINDOW = 1000

# What agents' transcripts often hold, and detect-secrets has no pattern for.
_OURS = {
    "Anthropic key": r"sk-ant-[\w-]{20,}",
    "Google API key": r"AIza[\w-]{35}",
    "GitHub token": r"github_pat_\w{22,}",
    "Bearer token": r"[Bb]earer ([\w.~+/=-]{20,})",
}
_ASSIGNMENT = re.compile(r"(?:TOKEN|SECRET|PASSWORD|API_?KEY)[A-Z0-9_]*=[\"']?([\w+/.:@!-]{8,}=*)")


class Finding(NamedTuple):
    kind: str
    start: int
    end: int
    value: str

    @property
    def hint(self) -> str:
        """Enough to recognise it by, and not enough to use."""
        return f"{self.value[: min(4, len(self.value) // 4)]}{MASK * 6}"


def find(text: str) -> list[Finding]:
    """In order, and without overlaps. Secrets inside JSON strings are found too."""
    view, raw_offset = _unescaped(text)
    findings: list[Finding] = []
    for kind, start, end in sorted(_matches(view), key=lambda match: (match[1], -match[2])):
        start, end = raw_offset(start), raw_offset(end)
        value = text[start:end]
        if (not findings or start >= findings[-1].end) and not _is_placeholder(value):
            findings.append(Finding(kind, start, end, value))
    return findings


def redact(text: str, known: Collection[str] = ()) -> str:
    """Mask what `find` finds, and `known` secrets wherever they stand."""
    pieces, done = [], 0
    for finding in find(text):
        pieces += [text[done : finding.start], _masked(finding.value)]
        done = finding.end
    text = "".join([*pieces, text[done:]])
    for value in known:
        # A password such as `postgres` is also an ordinary word.
        if len(value) >= 8 and not value.isalpha() and value in text:
            text = re.sub(
                rf"({re.escape(value)})|\\.", lambda m: _masked(m[1]) if m[1] else m[0], text
            )
    return text


def _masked(value: str) -> str:
    return _MASKABLE.sub(lambda match: MASK * len(match[0]), value)


def _is_placeholder(value: str) -> bool:
    from detect_secrets.filters import heuristic

    return bool(
        not any(map(str.isalnum, value))
        or heuristic.is_templated_secret(value)
        or heuristic.is_prefixed_with_dollar_sign(value)
    )


def _matches(text: str) -> Iterator[tuple[str, int, int]]:
    cues = Cues(text)
    for kind, pattern in _patterns():
        for match in _search(pattern, text, cues.windows(kind, _WINDOW)):
            start, end = match.span()
            if kind == "Private Key":
                if body := _KEY_BODY.match(text, end):
                    yield kind, *body.span()
            elif pattern.groups and len(match[pattern.groups] or "") > _shortest_group(kind):
                yield kind, *match.span(pattern.groups)
            else:
                yield kind, start, end
    # These patterns are slow, so they only look around the words that they need.
    for word in _KEYWORD.finditer(cues.lowered):
        start = max(word.start() - 20, text.rfind("\n", max(0, word.start() - 20), word.start()))
        line_end = text.find("\n", word.end(), word.end() + _REACH)
        end = word.end() + _REACH if line_end < 0 else line_end
        for pattern, group in _keyword_patterns(cues.touches(_denied_words(), start, end)):
            if (near := pattern.search(text, max(start, 0), end)) and near[group]:
                yield "Secret Keyword", *near.span(group)


def _search(pattern: re.Pattern[str], text: str, windows: Iterable[int]) -> Iterator[re.Match[str]]:
    """In overlapping windows, because some patterns take quadratic time on a long token."""
    done = 0
    for start in windows:
        while match := pattern.search(text, max(start, done), start + 2 * _WINDOW):
            whole = pattern.match(text, match.start())
            done = max(match.start() + 1, whole.end() if whole else 0)
            if whole:
                yield whole


def _shortest_group(kind: str) -> int:
    """A short last group is a prefix, such as `ghp`, and not the secret itself."""
    return 0 if kind == "Basic Auth Credentials" else 15


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    plugins: dict[str, Any] = get_mapping_from_secret_type_to_class()
    return [
        *((kind, re.compile(pattern)) for kind, pattern in _OURS.items()),
        *(
            (kind, pattern)
            for kind, plugin in plugins.items()
            if issubclass(plugin, RegexBasedDetector) and kind != "Public IP (ipv4)"
            for pattern in plugin().denylist
        ),
    ]


@cache
def _denied_words() -> str:
    """Each of detect-secrets' keyword patterns needs one of these."""
    from detect_secrets.plugins.keyword import DENYLIST

    return "|".join(DENYLIST)


@cache
def _keyword_patterns(near_denied_word: bool) -> list[tuple[re.Pattern[str], int]]:
    from detect_secrets.plugins.keyword import QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP

    theirs = QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP.items() if near_denied_word else ()
    return [*theirs, (_ASSIGNMENT, 1)]


def _unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """The text without JSON's escapes, and the way back from an offset in that."""
    places: list[int] = []
    saved = [0]

    def unescape(match: re.Match[str]) -> str:
        places.append(match.start() - saved[-1])
        saved.append(saved[-1] + len(match[0]) - 1)
        return _MEANINGS.get(match[0][1], match[0][1])

    view = _ESCAPE.sub(unescape, text)
    return view, lambda offset: offset + saved[bisect_left(places, offset)]
