"""A store's refs, in git's own file formats.

libgit2 guards refs with lock files, which a killed process leaves behind, and checks each new
ref against all the others. A store has one writer, so a rename is all the guard it needs.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..disk import replace_file, sync_all
from ..model.errors import StoreError

_NAME = re.compile(r"[\w-]+(/[\w-]+)*", re.ASCII)
_PACKED_LINE = re.compile(r"^([0-9a-f]{40}) refs/(.+)$", re.MULTILINE)


class Refs:
    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._packed_file = repository / "packed-refs"

    def file(self, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise StoreError(f"{name!r} cannot be the name of a ref.")
        return f"{self._repository}/refs/{name}"

    def read(self) -> dict[str, str]:
        # Loose refs first: packing writes a ref to the packed file before it unlinks it.
        loose = self._loose()
        return self._packed() | loose

    def write(self, name: str, commit: str) -> None:
        replace_file(self.file(name), f"{commit}\n".encode(), scratch=self._repository)

    def delete(self, names: Iterable[str]) -> None:
        removed = set(names)
        packed = self._packed()
        if not removed.isdisjoint(packed):
            self._write_packed({name: packed[name] for name in packed.keys() - removed})
        self._unlink(removed)

    def pack(self) -> None:
        if loose := self._loose():
            self._write_packed(self._packed() | loose)
            self._unlink(loose)

    def _unlink(self, names: Iterable[str]) -> None:
        files = [self.file(name) for name in names]
        for file in files:
            with suppress(FileNotFoundError):
                os.unlink(file)
        sync_all({os.path.dirname(file) for file in files})

    def _loose(self) -> dict[str, str]:
        top = f"{self._repository}/refs/"
        found = {}
        for folder, _, files in os.walk(top):
            for path in (os.path.join(folder, file) for file in files):
                name = path.removeprefix(top)
                with suppress(FileNotFoundError), open(path, "rb") as file:
                    # A power cut can leave an unflushed ref empty.
                    if len(commit := file.read().strip(b"\0\n")) == 40 and _NAME.fullmatch(name):
                        found[name] = commit.decode(errors="replace")
        return found

    def _packed(self) -> dict[str, str]:
        try:
            text = self._packed_file.read_text(errors="replace")
        except FileNotFoundError:
            return {}
        return {name: commit for commit, name in _PACKED_LINE.findall(text)}

    def _write_packed(self, refs: dict[str, str]) -> None:
        lines = [f"{refs[name]} refs/{name}\n" for name in sorted(refs)]
        text = "".join(["# pack-refs with: peeled fully-peeled sorted \n", *lines])
        replace_file(self._packed_file, text.encode(), durable=True)
