"""Files and databases that another program is writing."""

import ctypes
import fcntl
import mmap
import shutil
from pathlib import Path

import pytest

from support.databases import Server, add_rows, held_open, rows_in
from support.folders import Project, kept
from turntree.core import stages
from turntree.core.model.errors import RefusedError
from turntree.core.workspace import open_files


@pytest.fixture
def project(root, sandbox):
    project = Project(root, sandbox / "data")
    yield project
    project.workspace.close()


def restored_rows(project, snapshot):
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.restore(snapshot)
    return rows_in(project.root / "dev.db")


@pytest.mark.parametrize("journal_mode", ["wal", "delete"])
def test_a_database_that_changes_while_it_is_read_is_read_again(project, monkeypatch, journal_mode):
    with Server(project.root / "dev.db", journal_mode) as server:
        server.add(100)

        def write_once(stage):
            if stage == "capture.database":
                monkeypatch.setattr(stages, "observer", None)
                server.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                server.add(1)

        monkeypatch.setattr(stages, "observer", write_once)
        snapshot = project.snap()
    assert restored_rows(project, snapshot) == 101


def test_a_database_that_is_never_still_is_listed_and_left_alone(project, monkeypatch):
    with Server(project.root / "dev.db", "delete") as server:
        monkeypatch.setattr(stages, "observer", lambda at: "database" in at and server.add(1))
        captured = project.workspace.capture()
        monkeypatch.setattr(stages, "observer", None)
    assert [each.path for each in captured.skipped] == ["dev.db"]
    rows = rows_in(project.root / "dev.db")
    assert kept(project.restore(captured.snapshot)) == ["dev.db"]
    assert rows_in(project.root / "dev.db") == rows


def test_a_database_whose_wal_was_too_large_to_save_is_left_whole(project):
    project.reopen(max_file_mb=0.05)
    with Server(project.root / "dev.db") as server:
        for _ in range(20):
            server.add(1)
        snapshot = project.snap()
    assert "dev.db" in kept(project.restore(snapshot))
    assert rows_in(project.root / "dev.db") == 20


def test_a_database_opened_after_the_plan_calls_the_restore_off(project):
    add_rows(project.root / "dev.db", 1)
    snapshot = project.snap()
    add_rows(project.root / "dev.db", 1)
    plan = project.plan(snapshot)
    with Server(project.root / "dev.db") as server:
        with pytest.raises(RefusedError, match=f"process {server.process.pid}"):
            project.apply(plan)
        server.add(1)
    assert rows_in(project.root / "dev.db") == 3


def test_a_file_named_like_a_side_file_is_only_a_file(project):
    project.write({"travel": "1", "travel-journal": "1"})
    snapshot = project.snap()
    project.write({"travel": "2", "travel-journal": "2"})
    project.restore(snapshot, ("travel",))
    assert project.files() == {"travel": b"1", "travel-journal": b"2"}


def test_a_file_that_is_mapped_for_writing_is_kept(project):
    project.write({"f": "1"})
    snapshot = project.snap()
    project.write({"f": "2"})
    libc = ctypes.CDLL(None)  # Python's own mmap keeps a descriptor open.
    libc.mmap.restype = ctypes.c_void_p
    with open("f", "r+b") as file:
        flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED
        address = libc.mmap(None, ctypes.c_size_t(1), *flags, file.fileno(), ctypes.c_long(0))
    assert kept(project.restore(snapshot)) == ["f"]
    libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(1))


def test_a_file_is_kept_when_only_its_lock_can_be_seen(project):
    project.write({"f": "1"})
    snapshot = project.snap()
    project.write({"f": "2"})
    with open("f") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert kept(project.restore(snapshot)) == ["f"]


@pytest.mark.slow
def test_without_proc_as_on_a_mac_lsof_finds_the_writers(project, monkeypatch):
    monkeypatch.setattr(open_files, "PROC", Path("/nowhere"))
    project.write({"-a log": "1", "page": "1"})
    snapshot = project.snap()
    project.write({"-a log": "2", "page": "2"})
    with held_open("-a log", "a") as writer, held_open("page", "r"):
        [left] = project.restore(snapshot).kept
    assert (left.path, left.reason) == ("-a log", f"open for writing in cat (process {writer})")
    assert project.files() == {"-a log": b"2", "page": b"1"}
