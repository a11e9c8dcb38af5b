"""What git did in a checkout between two moments, from HEAD's reflog and the command that ran."""

import hashlib
import os
import re
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from msgspec import Struct

from .usergit import ask, git_folders

NOTHING = ""
"""What a repository's first commit, or a clone, is compared with."""

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
_COMMAND = re.compile(
    r"\bgit(?:\s+-[Cc]\s+\S+|\s+--\S+)*\s+"
    r"(?:(?:checkout|switch|restore|reset|pull|merge|rebase|cherry-pick|revert)(?![\w-])([^;&|]*)"
    r"|(?:stash|apply|am|clone|submodule)\b|show\s+(\S+):\S+\s*>)"
)
_ENTRY = re.compile(rb"^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]* (\d+) [-+]\d+\t?(.*)$", re.M)
_NEW_WORK = re.compile(r"commit|[^:]*\((continue|amend)\)")
_RAW_DIFF = re.compile(rb"(:+)([^\0]*)\0([^\0]*)\0")
_MOST_NAMES = 50
_LONG_LABEL = 300
"""A label this long may lack the end of its command."""


class GitState(Struct, frozen=True):
    """What a few small reads show of a checkout. The default is that of a folder without git."""

    log_size: int = 0
    """The size of HEAD's reflog."""
    unfinished: tuple[str, ...] = ()
    """The commits of a merge, or the like, that has stopped before committing."""
    stash: str = ""


class Move(NamedTuple):
    """An entry of HEAD's reflog."""

    old: str
    new: str
    at: int
    action: str

    @property
    def is_new_work(self) -> bool:
        """Whether it committed the working files, rather than changed them."""
        return bool(_NEW_WORK.match(self.action))

    @property
    def ends_a_merge(self) -> bool:
        return self.action.startswith("commit (merge)")


class BlobChange(NamedTuple):
    """Blob ids in the user's repository. None is a missing file."""

    olds: tuple[str | None, ...]
    """One for each parent."""
    new: str | None

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (*self.olds, self.new) if blob]


def git_state(root: Path) -> GitState:
    own, shared = git_folders(root)
    unfinished = tuple(commit for name in _UNFINISHED for commit in _words(own / name))
    try:
        size = os.stat(own / "logs" / "HEAD").st_size
    except OSError:
        size = 0
    return GitState(size, unfinished, "".join(_words(shared / "refs" / "stash")))


def read_reflog(root: Path, start: int = 0) -> bytes:
    """Empty where git keeps none, or keeps it in a reftable."""
    try:
        with open(git_folders(root)[0] / "logs" / "HEAD", "rb") as file:
            file.seek(start)
            return file.read()
    except OSError:
        return b""


def moves_in(reflog: bytes) -> list[Move]:
    return [
        Move(old.decode(), new.decode(), int(at), action.decode(errors="replace"))
        for old, new, at, action in _ENTRY.findall(reflog)
    ]


def runs_git(label: str) -> bool:
    """Whether a step's label has a git command that can write working files."""
    return bool(_COMMAND.search(label))


def edits_directly(label: str, path: str) -> bool:
    """Whether a step's label names this file, and no git command that could have written it."""
    may_be_cut = len(label) >= _LONG_LABEL and "git " in label
    if (name := basename(path)) not in label or may_be_cut or runs_git(label):
        return False
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", label))


def names_in(label: str) -> list[str]:
    """The words in a step's git commands that may name a commit, such as a branch."""
    arguments = " ".join(map("".join, _COMMAND.findall(label)))
    words = dict.fromkeys(re.findall(r"(?<![\w./~^-])\w[\w./~^-]*", arguments))
    return list(words)[:_MOST_NAMES]


def commits_named(root: Path, names: list[str]) -> list[str]:
    given = "".join(f"{name}^{{commit}}\n" for name in names).encode()
    answer = ask(root, "cat-file", "--batch-check", given=given) if names else None
    return re.findall(r"^([0-9a-f]+) commit ", os.fsdecode(answer or b""), re.M)


def blob_changes(root: Path, commits: list[tuple[str, ...]]) -> dict[str, list[BlobChange]] | None:
    """What each commit changes: from the commit after it, from `NOTHING`, or else from its parents.

    None if git cannot answer.
    """
    options = "--no-commit-id", "--raw", "--no-renames", "-r", "-z"
    given = "".join(" ".join(each) + "\n" for each in commits if NOTHING not in each).encode()
    answers = [ask(root, "diff-tree", "--stdin", "-c", *options, given=given)] if given else []
    for commit in (each[0] for each in commits if NOTHING in each):
        empty_tree = git_hash(len(commit), b"tree", b"")
        answers.append(ask(root, "diff-tree", *options, empty_tree, commit))
    if None in answers:
        return None
    found: dict[str, list[BlobChange]] = {}
    for parents, fields, path in _RAW_DIFF.findall(b"".join(filter(None, answers))):
        ids = fields.decode().split()[len(parents) + 1 : -1]
        *olds, new = (blob if blob.strip("0") else None for blob in ids)
        found.setdefault(os.fsdecode(path), []).append(BlobChange(tuple(olds), new))
    return found


def git_hash(digits: int, kind: bytes, data: bytes) -> str:
    """An object's id, in a repository whose ids have this many digits."""
    whole = b"%s %d\0%s" % (kind, len(data), data)
    return hashlib.new("sha1" if digits == 40 else "sha256", whole).hexdigest()


def blobs_at(root: Path, commit: str, paths: list[str]) -> dict[str, str]:
    paths = [path for path in paths if "\n" not in path]
    given = os.fsencode("".join(f"{commit}:{path}\n" for path in paths))
    answers = (ask(root, "cat-file", "--batch-check", given=given) or b"").split(b"\n")
    found = (re.fullmatch(rb"(\w+) blob \d+", answer) for answer in answers)
    return {path: blob[1].decode() for path, blob in zip(paths, found, strict=False) if blob}


def read_blobs(root: Path, blobs: set[str], largest: int, budget: int) -> dict[str, bytes]:
    """The smallest of these blobs, up to `budget` bytes in all."""
    given = "".join(f"{blob}\n" for blob in blobs).encode()
    listed = (ask(root, "cat-file", "--batch-check", given=given) if blobs else None) or b""
    sizes = re.findall(rb"^(\w+) blob (\d+)$", listed, re.M)
    wanted = {}
    for size, blob in sorted((int(size), blob) for blob, size in sizes):
        if size <= largest and (budget := budget - size) >= 0:
            wanted[blob] = size
    given = b"".join(blob + b"\n" for blob in wanted)
    answer = (ask(root, "cat-file", "--batch", given=given) if wanted else None) or b""
    found, at = {}, 0
    for blob, size in wanted.items():
        if answer.startswith(header := b"%s blob %d\n" % (blob, size), at):
            at += len(header) + size + 1
            found[blob.decode()] = answer[at - size - 1 : at - 1]
    return found


def _words(file: Path) -> list[str]:
    try:
        return re.findall(r"[0-9a-f]{40,64}", file.read_text("latin-1")) if file.is_file() else []
    except OSError:
        return []
