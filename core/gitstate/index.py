"""The index as a listing without file times, so that a mere refresh leaves it the same.

An entry is `FLAG MODE BLOB STAGE<tab>PATH<NUL>`. The flags are those of `git ls-files -v`, and
`I` for intent-to-add.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..workspace.usergit import is_sparse_index
from .objects import create_repository
from .program import Git, lines
from .state import INDEX, Changes

_INTENT_TO_ADD = 1 << 29
_DEBUG = re.compile(r"([^\0]*)\0  ctime: .*\n.*\n.*\n.*\n.*flags: ([0-9a-f]+)\n")
_STAYING_SPARSE = (
    *("-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=true"),
    *("-c", "index.sparse=true", "-c", "sparse.expectFilesOutsideOfPatterns=true"),
)
_FOLDER = re.compile(r"(?:^|(?<=\0))S 040000 (\w+) 0\t([^\0]*)\0")
_EMPTY_BLOBS = (" e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 ", " 473a0f4c3be8a93681a267e3b1e9a7dc")


def listing(files: Mapping[str, bytes], saved: Git, hash: str) -> str:
    """git reads a copy, in an empty repository, as it touches a split index and what it expands."""
    if not files:
        return ""
    with tempfile.TemporaryDirectory(prefix="tmp_", dir=saved.folder.parent) as scratch:
        create_repository(Path(scratch), hash)
        for name, data in files.items():
            Path(scratch, name).write_bytes(data)
        git, command = saved.using(GIT_DIR=scratch), ["ls-files", "-z"]
        has_flags = any(data[4:8] != b"\0\0\0\2" for data in files.values())
        if is_sparse := has_flags and is_sparse_index(files["index"]):
            Path(scratch, "info").mkdir()
            Path(scratch, "info/sparse-checkout").write_text("/*\n!/*/\n")
            command = [*_STAYING_SPARSE, *command, "--sparse"]
        # Not through a pipe, each read of which would wait for a scan's thread.
        with open(output := Path(scratch, "listing"), "wb") as file:
            git(*command, "--stage", "-v", into=file)
        text = os.fsdecode(output.read_bytes())
        if has_flags and any(blob in text for blob in _EMPTY_BLOBS):
            text = _marking_intents(text, git(*command, "--debug"))
    return _FOLDER.sub(lambda found: _expanded(saved, *found.groups()), text) if is_sparse else text


def _marking_intents(text: str, details: str) -> str:
    intended = {path for path, flags in _DEBUG.findall(details) if int(flags, 16) & _INTENT_TO_ADD}
    marked = (f"I{e[1:]}" if e.partition("\t")[2] in intended else e for e in text.split("\0"))
    return "\0".join(marked)


def _expanded(saved: Git, tree: str, folder: str) -> str:
    files = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", saved("ls-tree", "-r", "-z", tree))
    return "".join(f"S {mode} {blob} 0\t{folder}{path}\0" for mode, blob, path in files)


def items_in(parts: Iterable[str]) -> dict[str, str]:
    items: dict[str, str] = {}
    for part in parts:
        for entry in part.split("\0")[:-1]:
            value, _, path = entry.partition("\t")
            name = INDEX + path
            items[name] = f"{items[name]}\n{value}" if name in items else value
    return items


def update(git: Git, changes: Changes, hash: str, scratch: Path) -> None:
    """Give these paths their new entries. No working file is read or written."""
    nothing = "0" * (40 if hash == "sha1" else 64)
    entries = [f"0 {nothing}\t{path}" for path, (old, _) in changes.items() if old]
    flagged: dict[str, list[str]] = {"--skip-worktree": [], "--assume-unchanged": []}
    intended: dict[str, str] = {}
    for path, (_, new) in changes.items():
        for stage in new.split("\n") if new else ():
            flag, entry = stage.split(" ", 1)
            if flag == "I":
                intended[path] = entry.partition(" ")[0]
                continue
            entries.append(f"{entry}\t{path}")
            if flag in "Ss":
                flagged["--skip-worktree"].append(path)
            if flag in "hs":
                flagged["--assume-unchanged"].append(path)
    if entries:
        git("update-index", "-z", "--index-info", given=lines(entries, "\0"))
    if intended:
        _intend_to_add(git, intended, scratch)
    for option, paths in flagged.items():
        if paths:
            git("update-index", option, "-z", "--stdin", given=lines(paths, "\0"))


def _intend_to_add(git: Git, modes: dict[str, str], scratch: Path) -> None:
    """Only `git add` sets that flag, and it wants a file, so it is shown empty ones elsewhere."""
    with tempfile.TemporaryDirectory(prefix="tmp_", dir=scratch) as folder:
        for path, mode in modes.items():
            (file := Path(folder, path)).parent.mkdir(parents=True, exist_ok=True)
            if mode == "120000":
                os.symlink("nothing", file)
            else:
                file.touch(0o700 if mode == "100755" else 0o600)
        elsewhere = replace(git.using(GIT_WORK_TREE=folder), folder=Path(folder))
        options = "--force", "--pathspec-from-file=-", "--pathspec-file-nul"
        command = "-c", "core.sparseCheckout=false", "add", "--intent-to-add", *options
        elsewhere(*command, given=lines(modes, "\0"))
