"""Read-only questions about the user's repository.

The git program answers them, because libgit2 cannot open every repository. Where git is missing
or cannot answer, recording carries on with what is known.
"""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .access import settled_stamp
from .ignore import parse_patterns
from .names import EXACT, Folding, all_on_disk, known_folding

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_CONFIG_VARIABLES = {"GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"}
_READ_THE_INDEX = {"ls-files", "status", "diff-tree"}
_TAIL_BYTES = 128
_COMMIT = re.compile(r"[0-9a-f]{40,64}")


def ask(root: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """Run git in the repository at `root`, and return its output, or None if it fails."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name in _CONFIG_VARIABLES
    }
    inert = ["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"]
    try:
        with _untouched(root, arguments) as (folder, command):
            done = subprocess.run(
                ["git", f"--git-dir={folder}", f"--work-tree={root}", *inert, *command],
                cwd=root,
                env=environment | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"},
                input=given,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        log.info("git %s gave no answer in %r: %s", arguments[0], root, error)
        return None
    if done.returncode and done.stderr:
        log.info("git %s failed in %r: %r", arguments[0], root, done.stderr)
    return None if done.returncode else done.stdout


@contextmanager
def _untouched(root: Path, arguments: tuple[str, ...]) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The git folder and the arguments with which a command writes nothing under `.git`.

    Merely reading a split index touches its shared file, and expanding a sparse one touches trees.
    """
    if _READ_THE_INDEX.isdisjoint(arguments):
        yield root / ".git", arguments
        return
    own, shared = git_folders(root)
    if arguments[0] == "ls-files" and is_sparse_index(_tail(own / "index")):
        unexpanded = "-c", "sparse.expectFilesOutsideOfPatterns=true", "ls-files", "--sparse"
        arguments = *unexpanded, *arguments[1:]
    if not (split := list(own.glob("sharedindex.*"))):
        yield root / ".git", arguments
        return
    with tempfile.TemporaryDirectory() as scratch:  # git takes it for another worktree's folder
        for file in (*split, own / "HEAD", own / "index", own / "config.worktree"):
            with suppress(FileNotFoundError):
                shutil.copy2(file, scratch)
        Path(scratch, "commondir").write_bytes(os.fsencode(shared))
        yield Path(scratch), arguments


def is_sparse_index(data: bytes) -> bool:
    return b"sdir\0\0\0\0" in data[-_TAIL_BYTES:]


def _tail(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():
            with open(file, "rb") as opened:
                opened.seek(max(0, opened.seek(0, os.SEEK_END) - _TAIL_BYTES))
                return opened.read()
    return b""


def git_folders(root: Path) -> tuple[Path, Path]:
    """A checkout's own git folder, and the one that it shares with linked worktrees."""
    own = root / ".git"
    if (pointer := read_line(own)).startswith("gitdir: "):
        own = root / pointer.removeprefix("gitdir: ")
    return own, own / read_line(own / "commondir")


def is_linked_worktree(root: Path) -> bool:
    own, shared = git_folders(root)
    orphaned = own.parent.name == "worktrees" and own.name != ".git" and not os.path.exists(own)
    return own != shared or orphaned


def head_commit(root: Path) -> str | None:
    """The commit that is checked out. Runs git only for refs that are not kept in plain files."""
    own, shared = git_folders(root)
    head = read_line(own / "HEAD")
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        head = read_line(shared / ref)
        if not head and not os.path.exists(shared / "reftable"):
            packed = _read(shared / "packed-refs")
            end = packed.find(os.fsencode(f" {ref}\n"))
            head = packed[packed.rfind(b"\n", 0, end) + 1 : end].decode() if end > 0 else ""
        elif not _COMMIT.fullmatch(head):
            head = (ask(root, "rev-parse", "--quiet", "--verify", "HEAD") or b"").decode().strip()
    return head if _COMMIT.fullmatch(head) else None


class Checkout:
    """What git tracks and excludes in one folder, which need not be a repository.

    `refresh` costs a few stats, and asks git again only when git's own files have changed.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.excludes: tuple[str, ...] = ()
        self.linked_worktree = False
        self.folding = EXACT
        """How ignore rules compare names: by git's settings, or else as the disk does."""
        self.index_written = 0
        """The mtime of git's index, in nanoseconds."""
        self._disk: Folding | None = None
        self._configured: dict[str, bool] = {}
        self._tracked: list[bytes] = []
        self._keys: list[bytes] = []
        """The tracked paths as the disk compares them, in order."""
        self._stamps: dict[str, tuple[int | None, ...]] = {}
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        self._default_excludes = self._global_excludes = settings / "ignore"
        self._user_config = [
            Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig"),
            settings / "config",
        ]
        self._marker = root / ".git"
        self._locate()

    def refresh(self) -> list[str] | None:
        """Reload, and list paths added to or removed from the index. None if nothing changed."""
        before = self.excludes, self.linked_worktree, self.folding
        if self._disk is None:
            self._disk = known_folding(self.root)
        if self._changed("location", self._marker):
            self._locate()
        if self._changed("config", self._config, *self._user_config):
            chosen = ask(self.root, "config", "-z", "--path", "--get", "core.excludesFile")
            self._global_excludes = self._default_excludes
            if chosen is not None:
                self._global_excludes = self.root / os.fsdecode(chosen.rstrip(b"\0"))
            self._configured = self._read_folding()
        disk = self._disk or EXACT
        self.folding = Folding(
            self._configured.get("core.ignorecase", disk.case),
            self._configured.get("core.precomposeunicode", False) or disk.form,
        )
        files = self._global_excludes, self._local_excludes
        if self._changed("excludes", *files):
            self.excludes = tuple(line for file in files for line in parse_patterns(_read(file)))
        moved = self._read_index() if self._changed("index", self._index) else []
        now = self.excludes, self.linked_worktree, self.folding
        return moved if moved or before != now else None

    def tracks(self, path: str) -> bool:
        raw = self._key(path)
        return self._first_from(raw) == raw

    def tracks_below(self, folder: str) -> bool:
        prefix = self._key(folder) + b"/"
        return self._first_from(prefix).startswith(prefix)

    def _first_from(self, path: bytes) -> bytes:
        position = bisect_left(self._keys, path)
        return self._keys[position] if position < len(self._keys) else b""

    def _key(self, path: str) -> bytes:
        return os.fsencode(self._disk.key(path) if self._disk else path)

    def _read_folding(self) -> dict[str, bool]:
        names = r"^core\.(ignorecase|precomposeunicode)$"
        lines = ask(self.root, "config", "--type=bool", "--get-regexp", names) or b""
        settings = (line.split() for line in lines.decode().splitlines())
        return {name: value == "true" for name, value in settings}

    def _locate(self) -> None:
        own, shared = git_folders(self.root)
        self.linked_worktree = is_linked_worktree(self.root)
        self._index = own / "index"
        self._config = shared / "config"
        self._local_excludes = shared / "info" / "exclude"

    def _read_index(self) -> list[str]:
        listed = ask(self.root, "ls-files", "-z") if os.path.exists(self._index) else b""
        if listed is None:
            return []
        with suppress(OSError):
            self.index_written = os.stat(self._index).st_mtime_ns
        previous, self._tracked = self._tracked, listed.split(b"\0")[:-1]
        if previous == self._tracked:
            self._tracked = previous
            return []
        differing = set(previous).symmetric_difference(self._tracked) if previous else self._tracked
        moved = os.fsdecode(b"\0".join(differing)).split("\0") if differing else []
        if self._disk in (None, EXACT):
            self._keys = self._tracked
            return moved
        self._keys = sorted(self._key(os.fsdecode(path)) for path in self._tracked)
        return all_on_disk(self.root, moved)

    def _changed(self, topic: str, *files: Path) -> bool:
        stamps = tuple(settled_stamp(file, missing=0) for file in files)
        changed = None in stamps or stamps != self._stamps.get(topic)
        self._stamps[topic] = stamps
        return changed


def _read(file: Path) -> bytes:
    """A file's bytes. As in git, a missing or unreadable file counts as empty."""
    try:
        return file.read_bytes() if file.is_file() else b""
    except (OSError, ValueError):
        return b""


def read_line(file: Path) -> str:
    return os.fsdecode(_read(file).strip())
