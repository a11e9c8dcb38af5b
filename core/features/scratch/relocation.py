"""Rewriting paths in files, symlinks and variables from the user's folder to a copy of it."""

import os
import re
from pathlib import Path

# Where installers write the full path: scripts, editable installs and local settings.
_INSTALLED = re.compile(
    r"(^|/)(\.?bin/[^/]+|_+editable_[^/]*\.py|direct_url\.json|pyvenv\.cfg|\.modules\.yaml"
    r"|\.env(\.[^/]*)?)$|\.(pth|egg-link)$"
)


def is_installed(path: str) -> bool:
    return _INSTALLED.search(path) is not None


class Relocation:
    def __init__(self, original: Path, copy: Path, *, temporary: bool = False) -> None:
        self.original, self.copy, self.temporary = original, copy, temporary
        self._places: dict[bytes, bytes] = {}
        self.add(original, copy)
        # If the project is reached through a symlink, variables hold the unresolved path.
        typed = Path(os.environ.get("PWD", "/"))
        for spelling in (typed, *typed.parents):
            if os.path.realpath(spelling) == str(original):
                self.add(spelling, copy)

    def add(self, old: Path, new: Path) -> None:
        self._places[os.fsencode(old)] = os.fsencode(new)
        choices = b"|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._pattern = re.compile(rb"(?<![\w.-])(?:%b)(?![\w.\x80-\xff-])" % choices)

    def mentioned_in(self, data: bytes) -> bool:
        found = any(old in data for old in self._places)
        return found and b"\0" not in data and self._pattern.search(data) is not None

    def text(self, text: str) -> str:
        return os.fsdecode(self._replace(os.fsencode(text)))

    def file(self, path: str, data: bytes) -> bytes:
        """In a permanent copy, only what installers wrote is rewritten."""
        rewrites = self.temporary or is_installed(path)
        return self._replace(data) if rewrites and self.mentioned_in(data) else data

    def link(self, path: str, target: str) -> str:
        """The target for the copy of the symlink at `path`."""
        near = os.path.normpath(os.path.join(os.path.dirname(path), target))
        if not os.path.isabs(near) and near.partition("/")[0] != "..":
            return target
        if (moved := self.text(target)) != target:
            return moved
        real = Path(os.path.realpath(self.original / near))
        inside = real.is_relative_to(self.original)
        return str(self.copy / real.relative_to(self.original)) if inside else target

    def _replace(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda match: self._places[match[0]], data)
