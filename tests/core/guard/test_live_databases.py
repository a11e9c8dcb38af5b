"""SQLite databases that other processes have open."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.databases import Server, add_rows, rows_in
from support.guarded import bytes_at
from support.waiting import wait_for
from turntree.core.guard import copier, files
from turntree.core.model.guarded import Harm

IGNORE = {".gitignore": "dev.db*\n"}
WRITER = """
import sqlite3, sys
connection = sqlite3.connect("dev.db", timeout=0)
connection.execute(f"PRAGMA journal_mode = {sys.argv[1]}")
connection.execute("PRAGMA wal_autocheckpoint = 50")
connection.execute("PRAGMA synchronous = OFF")
print(flush=True)
while True:
    with connection:
        connection.execute("INSERT INTO t VALUES (hex(randomblob(200)))")
        connection.execute("UPDATE t SET x = hex(randomblob(8)) WHERE rowid = 1")
"""


@pytest.fixture
def rows_at(sandbox):
    def count(folder, mark):
        (sandbox / "copy.db").write_bytes(bytes_at(folder.store, "dev.db", mark))
        return rows_in(sandbox / "copy.db")

    return count


@contextmanager
def constant_writer(root, mode):
    command = [sys.executable, "-c", WRITER, mode]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            yield
            assert writer.poll() is None, "a lock made the writer fail"
        finally:
            writer.kill()


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_each_copy_under_a_constant_writer_is_consistent(guarded_folder, root, rows_at, mode):
    with Server(root / "dev.db", mode) as server:
        server.execute("INSERT INTO t VALUES (1), (randomblob(3000000))")
    folder, marks = guarded_folder(IGNORE, max_file_mb=1), []
    with constant_writer(root, mode):
        folder.look()
        for _ in range(4):
            wait_for(lambda: folder.look().entries, "a write")
            marks.append(folder.store.mark)
    counts = [rows_at(folder, mark) for mark in marks]
    assert counts == sorted(counts) and counts[0] < counts[-1]
    assert folder.guarded() == {"dev.db"}


def test_a_checkpoint_a_reader_and_a_close_are_nothing(guarded_folder, root):
    folder = guarded_folder(IGNORE)
    with Server(root / "dev.db") as server:
        server.add(50)
        folder.look()
        server.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        folder.look()
    folder.look()
    assert sorted(os.listdir(root)) == [".gitignore", "dev.db"]
    with Server(root / "dev.db") as reader:
        reader.execute("SELECT * FROM t")
        folder.look()
    assert folder.shell("true") == () and not folder.store.entries()


def test_rows_that_are_only_in_the_log_come_back(guarded_folder, root, rows_at):
    folder = guarded_folder(IGNORE)
    with Server(root / "dev.db") as server:
        server.add(50)
        folder.look()
        mark = folder.store.mark
        server.execute("DELETE FROM t")
        assert [(e.path, e.harm) for e in folder.shell("true")] == [("dev.db", Harm.OVERWRITTEN)]
        assert [(e.path, e.harm) for e in folder.shell("rm dev.db*")] == [("dev.db", Harm.DELETED)]
    assert rows_at(folder, mark) == 50


def test_a_transaction_that_a_crash_left_unfinished_is_rolled_back(guarded_folder, root, rows_at):
    with Server(root / "dev.db", "delete") as server:
        server.add(50)
        for sql in ("PRAGMA cache_size = 1", "BEGIN", "UPDATE t SET x = randomblob(9000)"):
            server.execute(sql)
        server.add(50)
        server.kill()
    folder = guarded_folder(IGNORE)
    folder.look()
    assert rows_at(folder, 0) == 50 and (root / "dev.db-journal").exists()


def refuse_link(*_):
    raise OSError(errno.EXDEV, "Invalid cross-device link")


@pytest.mark.parametrize("held", ["linked", "open", "open, then saved"])
def test_a_database_that_is_too_large_to_copy_is_held_with_its_log(
    guarded_folder, root, rows_at, monkeypatch, held
):
    if held != "linked":
        monkeypatch.setattr(os, "link", refuse_link)
    monkeypatch.setattr(copier, "LARGEST_DATABASE", 0)
    monkeypatch.setattr(files, "reflink", lambda *_: False)
    add_rows(root / "dev.db", 10)
    folder = guarded_folder(IGNORE, max_file_mb=0.001)
    folder.look()
    with Server(root / "dev.db") as server:
        server.add(40)
        folder.look()
        mark = folder.store.mark
        assert [each.lost for each in folder.shell("rm dev.db*")] == [None]
        server.kill()
    if held == "open, then saved":
        folder.guard.save_open_files()
        folder.restart()
    assert rows_at(folder, mark) == 50
