"""A capture is never stale, and reads no more than it must."""

import errno
import mmap
import os
import sys
import time
from pathlib import Path

import pytest

from support.folders import Project
from support.waiting import wait_for
from turntree.core import stages
from turntree.core.workspace import access, watcher

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def reached(monkeypatch):
    seen = []
    monkeypatch.setattr(stages, "observer", seen.append)
    return seen


@pytest.fixture
def watched(root, sandbox):
    project = Project(root, sandbox / "data")
    yield project
    project.workspace.close()


def settle(project):
    """Capture once the files are old enough for their stamps to be trusted."""
    wait_for(lambda: all(access.settled(path.lstat()) for path in project.root.rglob("*")))
    return project.workspace.capture(full=True).snapshot


def test_a_step_reads_only_the_changed_files_and_rewrites_only_their_parents(project, reached):
    project.write({f"{a}/{b}/{c}": c for a in "xyz" for b in "xyz" for c in "xyz"})
    settle(project)
    reached.clear()
    project.workspace.capture()
    assert reached in (["capture.scanned"], ["sweep.began", "capture.scanned"])
    project.write({"x/y/z": "changed"})
    project.workspace.capture()
    assert (reached.count("capture.file"), reached.count("capture.tree")) == (1, 3)


@linux_only
def test_the_watcher_spares_listing_any_folder(watched, monkeypatch):
    watched.write({"a/b": "1", "c/d": "1"})
    watched.snap()
    watched.write({"a/b": "2"})
    monkeypatch.delattr(os, "scandir")
    assert (watched.workspace.watching, watched.files()["a/b"]) == ("inotify", b"2")


def test_an_ignored_folder_is_never_entered(project, monkeypatch):
    project.write({".gitignore": "node_modules", "node_modules/a/b": ""})
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda fd: listed.append(os.fstat(fd).st_ino) or scandir(fd))
    project.workspace.capture()
    assert listed == [project.root.stat().st_ino]


def test_a_restart_or_a_moved_folder_reads_no_file_again(project, monkeypatch):
    project.write({"a/b": "1", "c": "2"})
    snapshot = settle(project)
    project.reopen()
    with monkeypatch.context() as patch:
        patch.delattr("turntree.core.workspace.access.read_file")
        assert project.snap() == snapshot
        (project.root / "a").rename(project.root / "moved")
        assert project.files() == {"moved/b": b"1", "c": b"2"}


@pytest.mark.parametrize("meanwhile", ["edit", "repack", "torn cache"])
def test_the_saved_cache_is_trusted_no_further_than_it_should_be(project, meanwhile):
    project.write({"f": "1"})
    settle(project)
    project.reopen()
    if meanwhile == "edit":
        project.shell("touch -r f ../time; echo -n 2 > f; touch -r ../time f")
    elif meanwhile == "repack":
        project.store.repack()
    else:
        os.truncate(project.state / "stat-cache", 11)
    project.open()
    assert project.files() == {"f": (project.root / "f").read_bytes()}


def test_a_write_within_the_same_clock_tick_is_seen(project, monkeypatch):
    # As on a file system whose times are too coarse to tell two writes apart.
    for module in ("access", "scanner", "stat_helper"):
        monkeypatch.setattr(f"turntree.core.workspace.{module}.STAMP_FIELDS", lambda status: 1)
    began = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: began)
    for content in (b"1", b"2", b"3"):
        project.write({"f": content})
        assert project.files() == {"f": content}


@pytest.mark.parametrize("finder", ["audit", "full"])
@pytest.mark.parametrize("way", ["mmap", "outside link"])
def test_a_write_that_raises_no_event_is_found(project, sandbox, way, finder):
    project.write({"d/f": "1"})
    os.link(project.root / "d/f", sandbox / "twin")
    with open(project.root / "d/f", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        settle(project)
        if way == "mmap":
            mapped[0:1] = b"2"
        else:
            (sandbox / "twin").write_text("2")
        if finder == "audit":
            project.workspace.audit()
        snapshot = project.workspace.capture(full=finder == "full").snapshot
        assert project.files(snapshot) == {"d/f": b"2"}


def test_a_write_through_one_hard_link_shows_under_every_name(project):
    project.shell("mkdir a b; echo -n 1 > a/f; ln a/f b/f")
    settle(project)
    project.write({"a/f": "2"})
    assert project.files() == {"a/f": b"2", "b/f": b"2"}


def test_folders_moved_in_and_out_are_followed(project):
    project.write({"leaves/sub/f": "1", "../arrives/sub/f": "1"})
    project.snap()
    project.shell("mv leaves ..; mv ../arrives .")
    assert project.files() == {"arrives/sub/f": b"1"}
    project.write({"../leaves/sub/f": "2", "arrives/sub/f": "2"})
    assert project.files() == {"arrives/sub/f": b"2"}


@pytest.mark.parametrize("way", ["mv project old", "rm -r project"])
def test_a_replaced_root_is_followed(project, sandbox, way):
    project.write({"d/old": ""})
    project.snap()
    project.shell(f"cd ..; {way}; mkdir -p project/d; touch project/d/new")
    assert set(project.files()) == {"d/new"}
    project.write({"d/newer": ""})
    assert set(project.files()) == {"d/new", "d/newer"}


@linux_only
def test_an_overflowing_queue_falls_back_to_a_scan(watched):
    watched.write({"a": "", "b": "", "d/f": "1"})
    settle(watched)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(watched.root / "ab"[number % 2])
    watched.write({"d/f": "2", "new/g": "1"})
    assert watched.files()["d/f"] == b"2"
    watched.write({"new/g": "2"})
    assert (watched.files()["new/g"], watched.workspace.watching) == (b"2", "inotify")


@linux_only
@pytest.mark.parametrize("trouble", ["max_user_watches", "nfs4"])
def test_a_watcher_that_cannot_be_trusted_gives_way_to_scans(watched, monkeypatch, trouble):
    def exhausted(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    if trouble == "nfs4":
        monkeypatch.setattr(watcher, "file_system", lambda device: "nfs4")
    else:
        watched.snap()
        monkeypatch.setattr(watcher.INotify, "add_watch", exhausted)
    for content in (b"1", b"2"):
        watched.write({"d/f": content})
        assert watched.files() == {"d/f": content}
    assert trouble in watched.workspace.watching


@linux_only
def test_the_file_system_is_told_by_its_device():
    assert watcher.file_system(os.stat("/proc/self").st_dev) == "proc"


@pytest.mark.parametrize("race", ["rm d/f", "rm -r d", "rm d/f; mkdir d/f", "echo 3 > d/f"])
def test_a_change_during_a_capture_is_caught_by_the_next(project, monkeypatch, race):
    project.write({"d/f": "1"})
    project.snap()
    project.write({"d/f": "2"})
    with monkeypatch.context() as patch:
        patch.setattr(stages, "observer", lambda s: s == "capture.scanned" and project.shell(race))
        project.snap()
    snapshot = project.snap()
    project.reopen()
    assert project.snap() == snapshot
