"""The names that turntree gives its branches. They must not be mistaken for git's, or for ids."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby, islice

FIRST = "main"
"""What a project's first branch is called until its first prompt."""
UNNAMED = "unnamed"
"""What any other is called until then."""
UNTITLED = "untitled"
"""The name from a prompt that has no plain words."""

MOST_WORDS = 3
MOST_COLUMNS = 24
_READ = 400

# `imported-` begins the names of imported branches, which queries tell by it.
_IMPORTED = "imported"
_FILLER = re.compile(
    r"an?|the|this|that|these|those|its?|i[md]?|we|your?|me|my|our|please|now|then|just|also|can"
    r"|could|would|will|should|want|need|like|lets?|to|of|in|on|at|for|with|from|into|by|and|or|so"
    r"|is|are|be|do|does|ok|okay|hi|hey"
)
_BEFORE_A_SECRET = re.compile(
    r"pass(word|wd|phrase|code)?s?|pwd?|pin|secrets?|tokens?|(api)?keys?|credentials?|login|bearer"
)
_MISLEADING = re.compile(rf"[0-9a-f]+|{FIRST}|master|trunk|develop|head|({UNNAMED}|branch)(-\d+)?")
_PROVISIONAL = re.compile(rf"{UNNAMED}(-\d+)?")
_PLAIN_ASCII = re.compile(r"([A-Z]?[a-z]{2,15}){1,3}\d?|[A-Z]{1,8}s?\d?|[a-z]\d?|\d{1,3}")
_LONGEST_ASCII = 18
_PUNCTUATION = "\"'`()[]<>.,:;!?#@/-’"
_EXTENSION = re.compile(r"(?<=\w)\.[a-z]{1,4}\Z")


def name_from_prompt(prompt: str) -> str:
    """The prompt's first few telling words, such as `add-discount-codes`."""
    words = [word for word in _words(prompt) if word != _IMPORTED]
    telling = [word for word in words if not _FILLER.fullmatch(word)] or words
    name = ""
    for word in islice(dict.fromkeys(telling), MOST_WORDS):
        if name and _columns(f"{name}-{word}") > MOST_COLUMNS:
            break
        name = f"{name}-{word}" if name else word
    while _columns(name) > MOST_COLUMNS:  # a script with no spaces between its words
        name = name[:-1]
    if _MISLEADING.fullmatch(name):
        return f"prompt-{name}"
    return name or UNTITLED


def looks_provisional(name: str) -> bool:
    return bool(_PROVISIONAL.fullmatch(name))


def numbered(wanted: str, is_taken: Callable[[str], object]) -> str:
    name, number = wanted, 1
    while is_taken(name):
        number += 1
        name = f"{wanted}-{number}"
    return name


def _words(prompt: str) -> Iterator[str]:
    """Only plain words: keys, ids, addresses and settings are left out whole."""
    for token in _tokens(prompt):
        token = token.strip(_PUNCTUATION)
        if "/" in token and _EXTENSION.search(token) and ":" not in token:
            token = token.rpartition("/")[2]
        parts = re.split(r"[-_.:]", re.sub("['’]", "", _EXTENSION.sub("", token)))
        plain = [part.lower() for part in parts if part]
        if all(map(_is_plain, filter(None, parts))):
            yield from plain
        if any(map(_BEFORE_A_SECRET.fullmatch, plain)):
            return


def _tokens(prompt: str) -> list[str]:
    """Split at spaces, and around emoji and the scripts that use no spaces."""
    text = unicodedata.normalize("NFKC", prompt[:_READ])
    text = "".join(" " if _is_symbol(each) else each for each in text)
    tokens = " ".join("".join(run) for _, run in groupby(text, _is_wide)).split()
    is_cut = len(prompt) > _READ and len(tokens) > 1
    return tokens[:-1] if is_cut else tokens


def _is_plain(part: str) -> bool:
    if part.isascii():
        return len(part) <= _LONGEST_ASCII and bool(_PLAIN_ASCII.fullmatch(part))
    return part[0].isalpha() and all(unicodedata.category(each)[0] in "LM" for each in part)


def _is_symbol(character: str) -> bool:
    is_emoji_part = character in "\ufe0e\ufe0f\u20e3"
    return is_emoji_part or not (character.isascii() or _is_wordlike(character))


def _is_wordlike(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character == "’"


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


def _columns(text: str) -> int:
    return len(text) + sum(map(_is_wide, text))
