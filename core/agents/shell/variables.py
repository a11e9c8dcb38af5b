"""What is known of a shell's variables. `PWD` is its working directory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..tools import absolute
from .words import Word

LONGEST_VALUE = 8192


class Variables(dict[str, str]):
    """A variable that is missing is unknown, and so is every word that uses it."""

    def assign(self, name: str, value: Word) -> None:
        if value is None or len(value) > LONGEST_VALUE:
            self.pop(name, None)
        else:
            self[name] = value

    def forget(self, names: Sequence[str]) -> None:
        for name in names:
            self.pop(name, None)

    def keep_only_unchanged(self, other: Mapping[str, str]) -> None:
        self.forget([name for name, value in self.items() if other.get(name) != value])

    def set_arguments(self, words: Sequence[Word], first: int) -> None:
        """Set `$1`, `$2` and so on, as far as they are known."""
        self.forget([name for name in self if name.isdigit()])
        for number, word in enumerate(words, first):
            if word is None:
                break
            self.assign(str(number), word)

    def exported(self, *names: str) -> "Variables":
        """What a program that is started with these variables is sure to have."""
        return Variables((name, self[name]) for name in ("HOME", "PWD", *names) if name in self)

    def paths(self, *words: Word) -> tuple[str, ...]:
        """The absolute paths of those words whose place is known."""
        if directory := self.get("PWD"):
            return absolute(directory, *words)
        return absolute("/", *(each for each in words if each and os.path.isabs(each)))

    def is_folder(self, word: Word) -> bool:
        return any(map(os.path.isdir, self.paths(word)))

    @contextmanager
    def subshell(self) -> Iterator[None]:
        before = dict(self)
        yield
        self.clear()
        self.update(before)

    @contextmanager
    def branch(self, certain: bool = False) -> Iterator[None]:
        """For commands that may not run. Afterwards, what they changed is unknown."""
        before = dict(self)
        yield
        if not certain:
            self.keep_only_unchanged(before)
