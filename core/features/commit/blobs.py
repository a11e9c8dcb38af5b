"""Converting between git's blobs and working files, as a checkout and `git add` do.

A path with no filter and no line-ending conversion needs no git process of its own.
"""

import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from ...gitstate.program import GitError, lines
from ...model.files import EntryKind
from ..review.contents import Content
from .repository import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Repository, Version

_ATTRIBUTES = "text", "eol", "crlf", "filter", "ident", "working-tree-encoding"
_ANSWER = re.compile(r"([^\0]*)\0[^\0]*\0([^\0]*)\0")


class Blobs:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._git = repository, repository.git
        self._converts: dict[str, bool] = {}
        self._data: dict[str, bytes] = {}
        self._unwritten: dict[str, tuple[str | None, bytes]] = {}
        """New blobs, each with its working form and the path whose conversion it needs."""

    def load(self, versions: Iterable[tuple[str, Version | None]]) -> None:
        """Ask git about many files at once, so that later calls need not."""
        every = list(versions)
        self._check_attributes({path for path, _ in every})
        self._read({each.blob for _, each in every if each and each.mode != SUBMODULE})

    def stored(self, blob: str) -> bytes:
        """A blob's own bytes."""
        if blob not in self._data and blob in self._unwritten:
            self._data[blob] = self._converted(*self._unwritten[blob])
        self._read({blob})
        return self._data[blob]

    def content(self, path: str, version: Version | None) -> Content | None:
        """A version of a file in its working form."""
        if version is None or version.mode == SUBMODULE:
            return None
        data = self.stored(version.blob)
        if version.mode == SYMLINK and self._repository.is_set("core.symlinks", True):
            return Content(EntryKind.SYMLINK, 0o777, data)
        if version.mode != SYMLINK and self._is_converted(path):
            checked_out = self._git("cat-file", "--filters", f"--path={path}", version.blob)
            data = self._with_present_endings(path, os.fsencode(checked_out))
        return Content(EntryKind.FILE, 0o755 if version.mode == EXECUTABLE else 0o644, data)

    def version(
        self, path: str, content: Content | None, old: Version | None, to_write: bool = True
    ) -> Version | None:
        """What `git add` would make of a file. Its blob is in the repository only after `write`."""
        if content is None:
            return None
        mode = self._mode(content, old.mode if old else None)
        if mode == SYMLINK or not self._is_converted(path) or self._keeps_crlf(path, old):
            add = self.add if to_write else self._repository.object_id
            return Version(mode, add(content.data))
        blob = self._hash(path, content.data)
        if to_write:
            self._unwritten.setdefault(blob, (path, content.data))
        return Version(mode, blob)

    def add(self, data: bytes) -> str:
        """A blob of exactly these bytes."""
        blob = self._repository.object_id(data)
        self._data[blob], self._unwritten[blob] = data, (None, data)
        return blob

    def write(self) -> None:
        with tempfile.TemporaryDirectory(prefix="turntree-") as scratch:
            files = []
            for blob, (path, data) in self._unwritten.items():
                if path is None:
                    (file := Path(scratch, blob)).write_bytes(data)
                    files.append(str(file))
                else:
                    self._hash(path, data, "-w")
            if files:
                self._git("hash-object", "-w", "--no-filters", "--stdin-paths", given=lines(files))
        self._unwritten = {}

    def is_working_file(self, path: str, version: Version | None) -> bool:
        """Whether `git add` would now give this version."""
        return self.version(path, self._working(path), version, to_write=False) == version

    def _working(self, path: str) -> Content | None:
        file = self._repository.top / path
        try:
            mode = file.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return Content(EntryKind.SYMLINK, mode, os.fsencode(os.readlink(file)))
        return Content(EntryKind.FILE, mode, file.read_bytes()) if stat.S_ISREG(mode) else None

    def _mode(self, content: Content, old: str | None) -> str:
        is_set = self._repository.is_set
        if content.kind is EntryKind.SYMLINK:
            return SYMLINK
        if old == SYMLINK and not is_set("core.symlinks", True):
            return SYMLINK
        if not is_set("core.filemode", True):
            return EXECUTABLE if old == EXECUTABLE else FILE
        return EXECUTABLE if content.mode & stat.S_IXUSR else FILE

    def _with_present_endings(self, path: str, data: bytes) -> bytes:
        """A working file need not have the endings of a checkout, where git takes both as one."""
        present = self._working(path)
        if present is None or (b"\r\n" in present.data) == (b"\r\n" in data):
            return data
        other = data.replace(b"\r\n", b"\n") if b"\r\n" in data else data.replace(b"\n", b"\r\n")
        return other if self._hash(path, other) == self._hash(path, data) else data

    def _keeps_crlf(self, path: str, old: Version | None) -> bool:
        """`git add` leaves a file that was committed with CRLF so, but `hash-object` would not."""
        data = self.stored(old.blob) if old and old.mode != SUBMODULE else b""
        normalized = self._repository.object_id(data.replace(b"\r\n", b"\n"))
        return b"\r\n" in data and self._hash(path, data) == normalized

    def _hash(self, path: str, data: bytes, *options: str) -> str:
        given = os.fsdecode(data)
        return self._git("hash-object", *options, f"--path={path}", "--stdin", given=given).strip()

    def _converted(self, path: str | None, data: bytes) -> bytes:
        """Through a scratch object folder, as a preview adds nothing to the repository."""
        with tempfile.TemporaryDirectory(prefix="turntree-") as scratch:
            git, given = self._git.using(GIT_OBJECT_DIRECTORY=scratch), os.fsdecode(data)
            blob = git("hash-object", "-w", f"--path={path}", "--stdin", given=given).strip()
            return os.fsencode(git("cat-file", "blob", blob))

    def _is_converted(self, path: str) -> bool:
        self._check_attributes({path})
        return self._converts[path]

    def _check_attributes(self, paths: Collection[str]) -> None:
        if unknown := [path for path in paths if path not in self._converts]:
            given = lines(unknown, "\0")
            answers = _ANSWER.findall(
                self._git("check-attr", "-z", "--stdin", *_ATTRIBUTES, given=given)
            )
            named = {path for path, value in answers if value not in ("unspecified", "unset")}
            is_automatic = self._repository.is_set("core.autocrlf", False)
            self._converts |= {path: is_automatic or path in named for path in unknown}

    def _read(self, blobs: set[str]) -> None:
        wanted = list(blobs - self._data.keys() - self._unwritten.keys())
        if not wanted:
            return
        with tempfile.TemporaryFile() as answers:
            self._git("cat-file", "--batch", given=lines(wanted), into=answers)
            answers.seek(0)
            for blob in wanted:
                if not (size := answers.readline().split()[-1]).isdigit():
                    raise GitError(f"git has lost the object {blob}.", "Run `git fsck`.")
                self._data[blob] = answers.read(int(size) + 1)[:-1]
