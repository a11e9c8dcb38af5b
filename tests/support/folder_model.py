"""A plain model of a project with guarded files and a git repository. It asks turntree nothing."""

import subprocess
from dataclasses import dataclass
from fnmatch import fnmatch

from .folders import picture
from .repositories import git

SIZE_LIMIT = 2000
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class GitState:
    head: str
    refs: dict
    stashes: dict
    index: dict

    @property
    def stash_list(self):
        return [commit for commit, message in self.stashes.items() if message]


def read_git(root):
    """From a repository that git finds whole."""

    def lines(*arguments):
        return git(*arguments, cwd=root).splitlines()

    command = ["git", "fsck", "--no-dangling", "--no-reflogs"]
    checked = subprocess.run(command, cwd=root, capture_output=True, text=True)
    # git's own `reset --hard` on a branch with no commits names the empty tree, and stores none.
    assert not checked.returncode or checked.stdout == f"missing tree {EMPTY_TREE}\n", checked
    refs = dict(map(str.split, lines("for-each-ref", "--format=%(refname) %(objectname)")))
    stashes = {}
    if top := refs.pop("refs/stash", None):  # it stays when `git reflog expire` empties the list
        listed = lines("log", "-g", "--format=%H %gs", "stash")
        stashes = dict(line.split(" ", 1) for line in listed) or {top: None}
    index = {}
    for entry, path in (line.split("\t") for line in lines("ls-files", "--stage")):
        index.setdefault(path, []).append(entry)
    head = (root / ".git/HEAD").read_text().strip().removeprefix("ref: ")
    return GitState(head, refs, stashes, index)


def is_below(path, folder):
    return f"{path}/".startswith(f"{folder.rstrip('/')}/") or folder == "./"


class Moment:
    """The folder at one time, and who brought that about: `agent`, `user` or `turntree`."""

    def __init__(self, root, author, previous=None):
        self.author, self.paths = author, picture(root)
        self.files = {path: each for path, each in self.paths.items() if each[1] is not None}
        self.inodes = {path: (root / path).lstat().st_ino for path in self.files}
        self.git_bytes = picture(root / ".git", skip=()) if (root / ".git").exists() else None
        if previous and previous.git_bytes == self.git_bytes:
            self.git = previous.git
        else:
            self.git = self.git_bytes and read_git(root)
        self.guarded = {path: each for path, each in self.files.items() if self._is_guarded(path)}

    def _is_guarded(self, path):
        rules = self.files.get(".gitignore", ("", b""))[1].decode().split()
        ignored = any(fnmatch(name, rule) for name in path.split("/") for rule in rules)
        return is_large(self.files[path]) or (ignored and not (self.git and path in self.git.index))

    def records(self, path):
        return path in self.files and path not in self.guarded

    def has_room_for(self, path):
        """Whether a file can go there with nothing but a file to replace."""
        is_folder = path in self.paths and path not in self.files
        return not (is_folder or any(path.startswith(f"{each}/") for each in self.files))


def is_large(file):
    return len(file[1]) > SIZE_LIMIT


def has_grown_into(old, new):
    """Whether the new file is the old one, give or take an append and a change of mode."""
    if new is None or old[0][0] != new[0][0]:
        return False
    return new[1].startswith(old[1]) if old[0][0] == "-" else new[1] == old[1]


def replaced(before, after):
    """The files that are no longer at their paths, whether or not they were moved."""
    files = before.files.items()
    return {path: old for path, old in files if not has_grown_into(old, after.files.get(path))}


def large_with_new_inode(before, after):
    """Large files are not read, so one that is replaced by the same bytes counts as overwritten."""
    large = {path: old for path, old in before.files.items() if is_large(old)}
    return {p: old for p, old in large.items() if before.inodes[p] != after.inodes.get(p)}


def destroyed(before, after):
    """The guarded files that were deleted or overwritten, and are not at another path."""
    arrived = [
        new[1] for path, new in after.files.items() if before.inodes.get(path) != after.inodes[path]
    ]
    gone = replaced(before, after).items()
    return {path: old for path, old in gone if path in before.guarded and old[1] not in arrived}


def written_in_place(before, after):
    """The contents of large files that were, which is the one harm that they are not safe from."""
    files = replaced(before, after).items()
    return {
        old[1]
        for path, old in files
        if is_large(old) and before.inodes[path] == after.inodes.get(path)
    }
