"""The release of schema 8 made a project of each worktree. Its store is in the archive.

In each folder, an agent's one turn wrote NAME.txt. The stored roots lack the folder above them.
"""

import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from support.folders import shell
from support.recording import run, run_json


@pytest.fixture(autouse=True)
def stored(root, home):
    with tarfile.open(Path(__file__).with_name("worktrees-in-schema-8.tar.xz")) as archive:
        archive.extractall(home.path, filter="data")
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE folders SET root = ? || root, inode = 0", [str(root.parent)])
    shell("git init -q; echo 1 > a; git add a; git commit -qm one")
    shell("git worktree add -q ../live; git worktree add -q ../unpruned; rm -r ../unpruned")
    shell("mkdir -p .claude/worktrees; echo project > project.txt; echo live > ../live/live.txt")
    os.utime(root / ".git/worktrees/live/commondir", (0, 0))  # made before it was recorded


def test_they_join_the_main_checkouts_project(root, home):
    forks = {each["name"]: each for each in run_json("forks")}
    assert {name: (each["deleted"], list(each["files"])) for name, each in forks.items()} == {
        "project": (False, ["project.txt"]),
        "live": (False, ["live.txt"]),
        "unpruned": (True, ["unpruned.txt"]),
        "nested": (True, ["nested.txt"]),
    }
    assert {each["name"] for each in run_json("branches")} == {"main", "live", "unpruned", "nested"}
    assert len(list(home.path.glob("projects/*.git"))) == 2
    run("gc", "--yes")
    for name in ("live", "unpruned", "nested"):
        run("pick", "--fork", name, "--yes")
        assert (root / f"{name}.txt").read_text() == f"{name}\n"
    assert run_json("checkpoint", cwd=root / "../live")["parent"] == forks["live"]["checkpoint"]
    assert run_json("doctor")["ok"]


def test_one_that_git_has_forgotten_is_reached_by_id(root):
    [session] = [each for each in run_json("sessions", "--all") if each["title"] == "pruned"]
    last = run_json("log", "--session", session["id"])[-1]
    run("fork", last["id"], "--to", "../back")
    assert (root / "../back/pruned.txt").read_text() == "pruned\n"


def test_a_new_worktree_at_an_old_ones_path_does_not_inherit_its_head(root):
    shutil.rmtree(root / "../live")
    shell("git worktree prune; git worktree add -q .claude/worktrees/nested")
    made = run_json("checkpoint", cwd=root / ".claude/worktrees/nested")
    assert (made["branch"], made["files_deleted"]) == ("nested-2", 0)
    assert [each["deleted"] for each in run_json("forks")] == [False, True, False]
