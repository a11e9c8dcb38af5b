"""An agent's command line: the one that the user gave, and the one that is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class LaunchContext:
    program: Path
    env: Mapping[str, str]
    cwd: Path
    hook: str
    """The shell command that the agent is to call."""

    def command(self, arguments: Sequence[str], warnings: Sequence[str] = (), **env: str) -> Launch:
        """The program with these arguments, and with `env` added to its environment."""
        return Launch([str(self.program), *arguments], {**self.env, **env}, tuple(warnings))


def options(arguments: Sequence[str]) -> list[str]:
    """The words before `--`, with `--name=value` split in two."""
    words = takewhile(lambda word: word != "--", arguments)
    return [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]


def last_value(arguments: Sequence[str], *names: str) -> str | None:
    words = options(arguments)
    values = [value for name, value in pairwise(words) if name in names]
    return values[-1] if values else None
