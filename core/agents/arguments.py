"""Looking at the command line that a user gave an agent."""

from collections.abc import Sequence
from itertools import pairwise, takewhile


def options(arguments: Sequence[str]) -> list[str]:
    """The words before `--`, with `--name=value` split in two."""
    words = takewhile(lambda word: word != "--", arguments)
    return [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]


def last_value(arguments: Sequence[str], *names: str) -> str | None:
    words = options(arguments)
    values = [value for name, value in pairwise(words) if name in names]
    return values[-1] if values else None
