"""An agent's command line: the one that the user gave, and the one that is run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    warnings: tuple[str, ...] = ()


def options(arguments: Sequence[str]) -> list[str]:
    """The words before `--`, with `--name=value` split in two."""
    words = takewhile(lambda word: word != "--", arguments)
    return [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]


def last_value(arguments: Sequence[str], *names: str) -> str | None:
    words = options(arguments)
    values = [value for name, value in pairwise(words) if name in names]
    return values[-1] if values else None
