"""Reading a repository's own files. While nothing changes, that costs a few `stat` calls."""

import os
import re
import stat
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..workspace.access import settled, stamp
from ..workspace.usergit import git_folders, read_line
from .program import Git, GitError
from .state import BRANCHES, FILE, HEAD, OBJECT_ID, STASH, SYMBOLIC, short_name, target_of

OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}
OWN_FILES = ("config.worktree", "info/sparse-checkout")
SHARED_FILES = ("config", "info/exclude", "info/attributes", "shallow")
LARGEST_HOOK = 1 << 20

_PACKED = re.compile(r"^([0-9a-f]{40,64}) (refs/.+)$", re.M)
_STASHED = re.compile(r"^[0-9a-f]{40,64} ([0-9a-f]{40,64} .*)$", re.M)
_SHA256 = re.compile(r"^\s*objectformat\s*=\s*sha256", re.M | re.I)
_NOT_SAVED = ("refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/", "refs/prefetch/")
_NOT_A_REF = re.compile(r"[\0- \x7f~^:?*[\\]|\.\.|@\{|/\.|\.lock(?:/|$)|\.$")
"""git ignores such a name, as in the `main 2` that iCloud Drive leaves."""
_REFTABLE_HEAD = f"{SYMBOLIC}{BRANCHES}.invalid"
_MISSING = 0

_Texts = dict[str, tuple[int | None, str]]
"""Files' stamps and texts, by path."""


class _RefFolder(NamedTuple):
    stamp: int | None
    refs: dict[str, str]
    folders: list[str]
    texts: _Texts


@dataclass(frozen=True)
class Reading:
    items: dict[str, str]
    """Without the keys of the configuration, which only git can parse."""
    index: dict[str, bytes]
    """The index file and any shared ones, by name."""
    checksums: tuple[tuple[int, int, bytes], ...]
    """Of the index. git can be set to leave out its own."""
    operation: str | None
    created: int
    linked: bool
    hash: str
    objects: Path


class RepositoryReader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.changed_at = 0.0
        """The latest change time among the files of the last `read`."""
        self._watched: dict[str, int | None] = {}
        self._texts: _Texts = {}
        self._folders: dict[str, _RefFolder] = {}
        self._earlier_texts, self._earlier_folders = self._texts, self._folders
        self._packed: tuple[str, dict[str, str]] = "", {}

    def may_have_changed(self) -> bool:
        """git replaces a ref by renaming, so the `stat` of a folder stands for the refs in it."""
        for path, known in self._watched.items():
            try:
                if stamp(os.stat(path)) != known:
                    return True
            except OSError:
                if known != _MISSING:
                    return True
        return not self._watched

    def forget(self) -> None:
        self._watched = {}

    def read(self, thorough: bool) -> Reading | None:
        """None if this is not the top of a repository. `thorough` finds refs written in place."""
        self._earlier_folders, self._folders = {} if thorough else self._folders, {}
        self._watched, self._earlier_texts, self._texts = {}, self._texts, {}
        self.changed_at = 0.0
        if not (marker := self._status(f"{self.root}/.git")):
            return None
        own, shared = git_folders(self.root)
        for folder in {own, shared}:
            self._status(str(folder))
        head = self._text(f"{own}/HEAD").strip()
        is_whole = (shared / "objects").is_dir() and (shared / "refs").is_dir()
        if not (is_whole and (target_of(head) or OBJECT_ID.fullmatch(head))):
            return None
        operation = next((name for file, name in OPERATIONS.items() if (own / file).exists()), None)
        if head == _REFTABLE_HEAD:
            for folder in {own, shared}:
                self._status(f"{folder}/reftable/tables.list")
            items = _ask_for_refs(self.root)
            operation = operation or _ask_for_operation(self.root)
        else:
            items = {HEAD: head} | self._refs(shared)
        items |= self._files(own, shared)
        index = self._index(own)
        checksums = tuple((len(data), _checksum(data), data[-20:]) for data in index.values())
        description = self._status(f"{shared}/description", watch=False)
        return Reading(
            items,
            index,
            checksums,
            operation,
            description.st_mtime_ns if description else os.stat(shared / "objects").st_ino,
            linked=not stat.S_ISDIR(marker.st_mode),
            hash="sha256" if _SHA256.search(items.get(f"{FILE}config", "")) else "sha1",
            objects=shared / "objects",
        )

    def _refs(self, shared: Path) -> dict[str, str]:
        # Loose refs first: `git pack-refs` writes the packed file before it deletes them.
        loose = self._loose_refs(str(shared), "refs")
        if (text := self._text(f"{shared}/packed-refs")) != self._packed[0]:
            self._packed = text, {name: value for value, name in _PACKED.findall(text)}
        refs = self._packed[1] | loose
        found = {name: value for name, value in refs.items() if not name.startswith(_NOT_SAVED)}
        listed = _STASHED.findall(self._text(f"{shared}/logs/refs/stash"))
        if top := refs.get("refs/stash"):  # `git reflog expire` can empty the list, but not the ref
            found[STASH] = "\n".join(listed) or top
        return found

    def _loose_refs(self, shared: str, folder: str) -> dict[str, str]:
        self._status(path := f"{shared}/{folder}")
        found = self._earlier_folders.get(path)
        if found is None or found.stamp is None or found.stamp != self._watched[path]:
            found = self._read_refs(path, folder, found.texts if found else {})
        self._folders[path], refs = found, dict(found.refs)
        for inner in found.folders:
            refs |= self._loose_refs(shared, inner)
        return refs

    def _read_refs(self, path: str, folder: str, earlier: _Texts) -> _RefFolder:
        found = _RefFolder(self._watched[path], {}, [], {})
        for entry in self._listing(path):
            name = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                found.folders.append(name)
            elif not _NOT_A_REF.search(name):
                status = self._status(entry.path, watch=False)
                value = _text(entry.path, status, earlier, found.texts).strip()
                if target_of(value) or OBJECT_ID.fullmatch(value):
                    found.refs[name] = value
        return found

    def _files(self, own: Path, shared: Path) -> dict[str, str]:
        hooks = (each.name for each in self._listing(f"{shared}/hooks"))
        names = [*SHARED_FILES, *(f"hooks/{n}" for n in hooks if not n.endswith(".sample"))]
        paths = {name: shared / name for name in names} | {name: own / name for name in OWN_FILES}
        found = {}
        for name, path in paths.items():
            status = self._status(str(path))
            if status and not stat.S_ISREG(status.st_mode):
                continue
            if name.startswith("hooks/") and path.is_symlink():
                found[FILE + name] = f"link {os.readlink(path)}"
            elif status and (status.st_size <= LARGEST_HOOK or not name.startswith("hooks/")):
                found[FILE + name] = f"{status.st_mode & 0o777:o} {self._text(str(path))}"
        return found

    def _index(self, own: Path) -> dict[str, bytes]:
        status, found = self._status(f"{own}/index"), {}
        if status and stat.S_ISREG(status.st_mode):
            with suppress(FileNotFoundError):
                found["index"] = data = (own / "index").read_bytes()
                for path in own.glob("sharedindex.*"):
                    if OBJECT_ID.fullmatch(id := path.suffix[1:]) and bytes.fromhex(id) in data:
                        found[path.name] = path.read_bytes()
        return found

    def _listing(self, folder: str) -> list[os.DirEntry[str]]:
        self._status(folder)
        try:
            return list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _text(self, path: str) -> str:
        return _text(path, self._status(path), self._earlier_texts, self._texts)

    def _status(self, path: str, watch: bool = True) -> os.stat_result | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            if watch:
                self._watched.setdefault(path, _MISSING)
            return None
        if watch:
            self._watched.setdefault(path, stamp(status) if settled(status) else None)
            self.changed_at = max(self.changed_at, status.st_ctime)
        return status


def _text(path: str, status: os.stat_result | None, earlier: _Texts, texts: _Texts) -> str:
    """A file's text, which is read again only if it has changed. It is noted in `texts`."""
    if not (status and stat.S_ISREG(status.st_mode)):
        return ""
    (known, text), is_settled = earlier.get(path, (None, "")), settled(status)
    if known != stamp(status):
        try:
            with open(path, "rb") as file:
                text = os.fsdecode(file.read())
        except FileNotFoundError:
            return ""
    texts[path] = stamp(status) if is_settled else None, text
    return text


def _checksum(index: bytes) -> int:
    return 0 if any(index[-20:]) else zlib.crc32(index)


def _ask_for_refs(root: Path) -> dict[str, str]:
    """For refs that are kept in a reftable."""
    git = Git.of_user(root, os.environ)
    listed = git("for-each-ref", "--format=%(refname) %(objectname) %(symref)").split("\n")
    rows = (line.split(" ") for line in listed if line)
    refs = {name: SYMBOLIC + target if target else value for name, value, target in rows}
    items = {name: value for name, value in refs.items() if not name.startswith(_NOT_SAVED)}
    items[HEAD] = _ask_for_head(git)
    if "refs/stash" in refs:
        options = "--format=%H %gn <%ge> %gd%x09%gs", "--date=raw", "--no-show-signature"
        log = re.sub(r"> \S*stash@\{(.*?)\}\t", r"> \1\t", git("log", "-g", *options, "refs/stash"))
        items[STASH] = "\n".join(reversed(log.rstrip("\n").split("\n"))) or refs["refs/stash"]
    return items


def _ask_for_operation(root: Path) -> str | None:
    git, refs = Git.of_user(root, os.environ), ("CHERRY_PICK_HEAD", "REVERT_HEAD")
    return next(
        (OPERATIONS[ref] for ref in refs if git.succeeds("show-ref", "--exists", ref)), None
    )


def _ask_for_head(git: Git) -> str:
    try:
        return SYMBOLIC + git("symbolic-ref", HEAD).rstrip("\n")
    except GitError:
        return git("rev-parse", "--verify", HEAD).strip()


def present_branch(root: Path) -> str | None:
    """None outside git, or if HEAD is detached. Runs git only for a reftable."""
    head = read_line(git_folders(root)[0] / HEAD)
    if head == _REFTABLE_HEAD:
        try:
            head = _ask_for_head(Git.of_user(root, os.environ))
        except GitError:
            return None
    return (ref := target_of(head)) and short_name(ref)


def branches_in_use(root: Path) -> tuple[set[str], set[str]]:
    """The branches that a rebase or a bisect here works on, and those of the other worktrees."""
    own, shared = git_folders(root)

    def worked_on(folder: Path) -> set[str]:
        names = "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"
        return {BRANCHES + short_name(line) for name in names if (line := read_line(folder / name))}

    others: set[str] = set()
    is_bare = re.search(r"^\s*bare\s*=\s*true", read_line(shared / "config"), re.M)
    for folder in (*(() if is_bare else [shared]), *shared.glob("worktrees/*")):
        if os.path.realpath(folder) != os.path.realpath(own):
            if (head := read_line(folder / HEAD)) == _REFTABLE_HEAD:
                head = _ask_for_head(Git.of_user(root, os.environ).using(GIT_DIR=str(folder)))
            others |= worked_on(folder) | {target_of(head) or ""}
    return worked_on(own), others - {""}
