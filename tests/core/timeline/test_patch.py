import os
import random
import subprocess

import pytest

from support.contents import EMPTY_FOLDER, Link, Mode, numbered, snapshot_of
from turntree.core.objects.diff import file_changes
from turntree.core.objects.patch import patch
from turntree.core.objects.store import ObjectStore

NOISE = random.Random(0).randbytes(999) + b"\0"
NAMES = ["a b", 'q"uote', "back\\slash", "tab\t", "new\nline", "中文", "caf\udce9", " edge ", "-x"]
CASES = {
    "text": ({"f": numbered(30)}, {"f": numbered(31, _2="x", _20="y")}),
    "added and removed": ({"a": b"1\n"}, {"d/b": b"2\n"}),
    "empty file": ({}, {"e": b""}),
    "emptied": ({"e": b"1\n"}, {"e": b""}),
    "no final newline": ({"a": b"1\n2", "b": b"1\n2"}, {"a": b"1\n2\n", "b": b"0\n2"}),
    "crlf": ({"a": b"1\r\n2\r\n", "b": b"1\n"}, {"a": b"1\r\n3\r\n", "b": b"1\r\n"}),
    "latin-1": ({"a": b"caf\xe9\n"}, {"a": b"th\xe9\n"}),
    "late nul": ({"a": numbered(2000) + b"\0\n"}, {"a": numbered(2000) + b"\0x\n"}),
    "binary": ({"a": NOISE, "b": b"text\n"}, {"a": NOISE[::-1], "b": b"\0", "c": b"\0\1"}),
    "mode": ({"a": b"1", "b": b"2"}, {"a": Mode(b"1", 0o755), "b": Mode(b"3", 0o755)}),
    "symlink": ({"a": Link("x")}, {"a": Link("y"), "b": Link("nowhere")}),
    "file to symlink": ({"a": b"1\n"}, {"a": Link("x")}),
    "file to folder": ({"a": b"1\n"}, {"a/b": b"2\n"}),
    "moved into its own name": ({"a": b"1\n"}, {"a/b": b"1\n"}),
    "rename": ({"a": b"1\n", "l": Link("x")}, {"b": b"1\n", "m": Link("x")}),
    "edited rename": ({"a": numbered(9)}, {"d/b": Mode(numbered(10), 0o755)}),
    "binary rename": ({"a": NOISE}, {"b": NOISE + b"\nmore"}),
    "names": (dict.fromkeys(NAMES, b"1\n"), dict.fromkeys(NAMES, b"2\n")),
    "names of empty files": ({}, dict.fromkeys(NAMES, b"")),
    "names in renames": (
        {name: os.fsencode(name) for name in NAMES},
        {f"to {name}": os.fsencode(name) for name in NAMES},
    ),
}


@pytest.fixture
def store(sandbox):
    return ObjectStore.create(sandbox / "store.git")


def patch_of(store, old, new):
    changes = file_changes(store, snapshot_of(store, old), snapshot_of(store, new))
    return b"".join(patch(store, changes))


def write(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        if isinstance(value, Link):
            (root / name).symlink_to(value.target)
        else:
            data, mode = value if isinstance(value, Mode) else (value, 0o644)
            (root / name).write_bytes(data)
            (root / name).chmod(mode)


def read(root):
    found = {}
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        if path.is_symlink():
            found[name] = Link(os.readlink(path))
        elif path.is_file():
            data = path.read_bytes()
            found[name] = Mode(data, 0o755) if path.stat().st_mode & 0o100 else data
    return found


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_git_applies_it(store, root, case, backwards):
    old, new = reversed(CASES[case]) if backwards else CASES[case]
    write(root, old)
    subprocess.run(["git", "apply"], input=patch_of(store, old, new), cwd=root, check=True)
    assert read(root) == new


def test_leaves_out_what_git_cannot_hold(store):
    assert patch_of(store, {"a": b"1"}, {"a": Mode(b"1", 0o600), "d": EMPTY_FOLDER}) == b""
