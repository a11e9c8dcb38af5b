"""What must be true of a data folder, whatever has been done to it."""

import sqlite3
import subprocess
import zlib
from contextlib import closing

from turntree.core.db.reader import Reader
from turntree.core.db.rows import text
from turntree.core.model.records import Branch, Checkpoint, Folder
from turntree.core.objects.checking import Inspection
from turntree.core.objects.snapshots import compare
from turntree.core.objects.store import ObjectStore

REFERENCES = [
    ("checkpoints", "parent", "checkpoints"),
    ("checkpoints", "session", "sessions"),
    ("checkpoints", "conversation", "conversations"),
    ("folders", "head", "checkpoints"),
    ("conversations", "tip", "checkpoints"),
    ("sessions", "conversation", "conversations"),
    ("sessions", "forked_from", "sessions"),
    ("operations", "safety", "checkpoints"),
    ("operations", "head", "checkpoints"),
    ("operations", "reverses", "operations"),
    ("operations", "conversation", "conversations"),
    ("gaps", "checkpoint", "checkpoints"),
]


def git_on(store, *arguments):
    done = subprocess.run(["git", f"--git-dir={store}", *arguments], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def losses(store, *snapshots):
    """The paths whose objects are missing or damaged, for each snapshot that has any."""
    return Inspection(store, lambda progress: None).losses(filter(None, snapshots))


def assert_sound(home):
    with closing(sqlite3.connect(home.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        for table, column, target in REFERENCES:
            sql = f"SELECT {column} FROM {table} EXCEPT SELECT id FROM {target}"
            assert set(database.execute(sql)) <= {(None,)}, (table, column)
    reader = Reader(home.database)
    for project in {folder.project for folder in reader.all(Folder)}:
        git_on(home.store(project), "fsck", "--full", "--no-dangling")
        _assert_coherent(reader, ObjectStore(home.store(project)), project)


def _assert_coherent(reader, store, project):
    log = reader.where(Checkpoint, "project = ? ORDER BY seq", project)
    branches = reader.all(Branch, project=project)
    assert {branch.name for branch in branches} == {each.branch for each in log}
    for branch in branches:
        line = [each for each in log if each.branch == branch.name]
        assert [*(each.parent for each in line), branch.tip] == [
            branch.parent,
            *(each.id for each in line),
        ]
    snapshots = {each.id: each.snapshot for each in log}
    assert not losses(store, *snapshots.values(), *(each.base for each in log))
    for each in log:
        if each.snapshot and (before := snapshots.get(each.parent)):
            authored = reader.rows("SELECT path FROM changes WHERE checkpoint = ?", each.id)
            changed = {difference.path for difference in compare(store, before, each.snapshot)}
            assert changed <= {text(path) for (path,) in authored}, each


def traces(home, secret):
    """Where in the data folder these bytes are, plain or compressed. Agents' own files aside."""
    files = [path for path in home.path.rglob("*") if path.is_file()]
    ours = [path for path in files if not path.is_relative_to(home.path / "agents")]
    found = [path for path in ours if secret in _inflated(bytes_unless_gone(path))]
    for store in home.path.glob("projects/*.git"):
        if secret in git_on(store, "cat-file", "--batch-all-objects", "--batch"):
            found.append(store)
    return found


def _inflated(data):
    try:
        return zlib.decompress(data)
    except zlib.error:
        return data


def bytes_unless_gone(path):
    """For what a running daemon may remove between a listing and a read."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
