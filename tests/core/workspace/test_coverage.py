"""What a snapshot takes in, and what it leaves out."""

import os
import resource
import shutil

import pytest

from support.folders import Project, kept, without_private
from turntree.core.model.errors import RefusedError
from turntree.core.objects.snapshots import compare, entry_at, uncovered


def public(project):
    return set(project.files(without_private(project.store, project.snap())))


def test_tracked_and_negated_files_are_covered_despite_a_rule(project):
    project.write({".gitignore": "*.log\nbuild/\n", "sub/.gitignore": "!keep.log\n"})
    project.write(dict.fromkeys(["a.log", "b.log", "sub/keep.log", "build/x/in", "build/out"], ""))
    always = {".gitignore", "sub/.gitignore", "sub/keep.log"}
    assert public(project) == always
    project.shell("git init -q; git add -f a.log build/x/in")
    assert public(project) == always | {"a.log", "build/x/in"}
    project.write({"build/x/in": "edited"})
    assert project.files()["build/x/in"] == b"edited"
    project.shell("git rm -qf --cached build/x/in")
    assert public(project) == always | {"a.log"}


def test_ignored_files_do_not_change_the_id(project):
    project.shell("mkdir empty; echo '*.o\nbuild/' > .gitignore")
    snapshot = project.snap()
    project.write({"a.o": "", "empty/b.o": "", "build/deep/c": ""})
    project.shell("git init -q")
    assert project.snap() == snapshot


def test_a_folder_that_ignores_itself_is_neither_shown_nor_brought_back_empty(project):
    before = project.snap()
    project.write({".venv/.gitignore": "*", ".venv/bin/python": ""})
    capture = project.workspace.capture()
    assert (compare(project.store, before, capture.snapshot), capture.skipped) == ([], ())
    shutil.rmtree(project.root / ".venv")
    project.restore(capture.snapshot)
    assert project.picture() == {}


def test_ignored_files_on_the_keep_list_are_private(project):
    project.write({".gitignore": ".env*\nbuild", ".env": "", "a/.env.local": "", "build/.env": ""})
    assert set(project.files()) == {".gitignore", ".env", "a/.env.local"}
    assert public(project) == {".gitignore"}


def test_adopted_files_are_private_from_then_on(project):
    project.write({".gitignore": "build/\n*.cfg\n.env", "build/a/x": "1", "build/a/other": "1"})
    project.shell("ln -s real.cfg alias")
    asked = ["build/a/x", "alias", "plain", ".env", "../outside", ".git/config", "build", "a\0"]
    assert project.workspace.adopt(asked) == ["build/a/x", "real.cfg"]
    assert project.workspace.adopt(asked) == []
    snapshot = project.snap()
    project.reopen()
    project.write({"build/a/x": "2", "real.cfg": "2"})
    assert public(project) == {".gitignore", "alias"}
    project.restore(snapshot)
    assert project.files() == project.files(snapshot)
    assert project.files()["build/a/x"] == b"1"
    assert set(os.listdir(project.root / "build/a")) == {"x", "other"}


def test_before_its_first_edit_an_adopted_file_is_restored_from_overrides(project):
    project.shell("echo build > .gitignore; mkdir -m 700 build; echo -n 1 > build/old")
    early = project.snap()
    project.workspace.adopt(["build/old", "build/new"])
    adopted = project.snap()
    first = {path: entry_at(project.store, adopted, path) for path in ["build/old", "build/new"]}
    before = project.picture()
    project.write({"build/old": "2", "build/new": "2"})
    assert kept(project.plan(early)) == ["build/new", "build/old"]
    project.restore(early, overrides=first)
    assert project.picture() == before


def test_a_folder_that_a_restore_unignored_is_neither_deleted_nor_recorded(project):
    project.write({"a": ""})
    bare = project.snap()
    project.write({".gitignore": "node_modules", "node_modules/pkg/index.js": "x"})
    applied = project.restore(bare)
    project.reopen()
    assert kept(applied) == project.workspace.held_out() == ["node_modules"]
    assert set(project.files()) == {"a"}
    held = project.snap()
    assert kept(project.restore(bare)) == ["node_modules"]

    project.undo(applied)
    assert project.workspace.held_out() == []
    project.restore(bare)
    project.workspace.include("node_modules")
    assert set(project.files()) == {"a", "node_modules/pkg/index.js"}
    project.restore(held)
    assert (project.root / "node_modules/pkg/index.js").exists()


def test_restoring_only_the_ignore_file_holds_folders_out_too(project):
    bare = project.snap()
    project.write({".gitignore": "dist/", "sub/dist/x": ""})
    project.restore(bare, paths=(".gitignore",))
    assert (project.workspace.held_out(), project.files()) == (["sub/dist"], {})


def test_a_folder_that_the_target_covers_is_not_held_out(project):
    project.write({"docs/a": "1"})
    snapshot = project.snap()
    project.write({".gitignore": "docs", "docs/cache/big": ""})
    project.restore(snapshot)
    assert (project.workspace.held_out(), project.files()) == (["docs/cache"], {"docs/a": b"1"})


def test_a_store_inside_the_project_does_not_record_itself(root):
    project = Project(root, root / "data", excluded=[root / "data"])
    project.write({"f": "1"})
    snapshot = project.snap()
    assert project.snap() == snapshot
    project.write({"f": "2"})
    assert kept(project.restore(snapshot)) == ["data"]
    assert project.files() == {"f": b"1"}
    project.check_store()


@pytest.fixture
def own_open_files():
    """Files that earlier tests of this process still hold do not count against the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    raised = min(soft + len(os.listdir("/dev/fd")), hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("own_open_files")
def test_what_cannot_be_covered_is_skipped_visibly(project):
    project.write({"big": b"x" * 20_000})
    project.shell("mkdir d; mkfifo d/pipe; mkdir -p " + "n/" * 205)
    capture = project.workspace.capture()
    assert [(each.path, each.reason) for each in capture.skipped] == [
        ("big", "larger than 0.01 MB"),
        ("d/pipe", "a socket, pipe or device"),
        ("n" + "/n" * 200, "more than 200 folders deep"),
    ]
    assert uncovered(project.store, capture.snapshot) == list(capture.skipped)
    project.shell("rm -r d n; : > big")
    assert project.workspace.capture().skipped == ()


def test_a_large_file_rewritten_on_every_step_costs_nothing(project):
    project.write({"big": os.urandom(20_000)})
    project.workspace.capture()
    size = project.store.size()
    project.write({"big": os.urandom(30_000)})
    project.workspace.capture()
    assert project.store.size() == size


def test_too_many_files_are_refused_before_any_is_stored(project):
    project.reopen(max_files=5)
    project.write({f"many/{number}": str(number) for number in range(6)})
    with pytest.raises(RefusedError, match="more than 5 files"):
        project.snap()
    assert list(project.store.loose_objects()) == []
    project.shell("rm many/0")
    assert len(project.files()) == 5
    project.write({"one-more": ""})
    for _ in range(2):
        with pytest.raises(RefusedError):
            project.snap()
    project.write({".gitignore": "many"})
    assert len(project.files()) == 2


def test_a_long_capture_reports_progress(project):
    project.write({str(number): "" for number in range(600)})
    reports = []
    project.workspace.capture(progress=reports.append)
    assert [(report.done, report.total) for report in reports] == [(500, 600), (600, 600)]
