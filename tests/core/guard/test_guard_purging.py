"""Purging guarded files, and repairing their store."""

import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.guarded import bytes_at, configure, put
from support.recording import run, run_json, settled_log
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import cleanup
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.errors import DaemonError

SECRET = b"hunter2-0f3a9c"


def holders(home):
    files = (path for path in home.path.rglob("*") if path.is_file())
    return [str(path) for path in files if SECRET in path.read_bytes()]


@pytest.fixture(autouse=True)
def files(root, home):
    configure(home, max_file_mb=0.1)
    put(root, {".gitignore": "data/\n*.db*\n*.bin\n", "app.py": "print()\n"})


def test_no_byte_is_left_of_a_folder_a_large_file_or_a_database(root, home, project, agent):
    put(root, {f"data/keys/{n}": SECRET * (n + 1) for n in range(40)})
    put(root, {f"data/other/{n}": f"{n} " * 99 * n for n in range(40)})
    put(root, {"big.bin": SECRET * 20_000, "gone.bin": SECRET * 30_000})
    with closing(sqlite3.connect(root / "dev.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        database.execute("INSERT INTO t VALUES (?)", (SECRET,))
        project.checkpoint()
        with agent.turn("work"):
            agent.bash("rm gone.bin data/keys/1; echo more >> data/keys/2")
        assert len(holders(home)) >= 3
        paths = "data/keys", "big.bin", "gone.bin", "dev.db"
        assert "43 guarded versions" in run("purge", *paths, "--dry-run").stdout
        run("purge", *paths, "--yes")
        assert holders(home) == []
        database.execute("INSERT INTO t VALUES (?)", (SECRET,))
        protection = project.checkpoint().protection
    assert holders(home) == []
    assert protection.files == 40
    assert {each.path for each in protection.at_risk} == {"data/keys/", "big.bin", "dev.db"}
    (step,) = settled_log(project, "step")
    assert {loss.lost for loss in step.losses} == {"purged from history"}
    run("include", "data/keys")
    assert project.checkpoint().protection.files == 79


def test_the_preview_names_copies_whether_recorded_or_guarded(root, project):
    put(root, dict.fromkeys(["data/key", "data/key.bak", "key.txt"], SECRET))
    project.checkpoint()
    assert cleanup.purge(project, ["data/key"], dry_run=True).copies == ("data/key.bak", "key.txt")
    assert cleanup.purge(project, ["key.txt"], dry_run=True).copies == ("data/key", "data/key.bak")


def test_a_file_outside_the_project_is_purged_by_its_absolute_path(home, project, agent, sandbox):
    key, other = Path.home() / "key", sandbox / "other project"
    put(other, {"a": "a"})
    key.write_bytes(SECRET)
    with ScriptedAgent(other, home) as earlier, earlier.turn("tidy"):
        earlier.bash(f"rm {key}")
    for purged in (False, True):
        key.write_bytes(SECRET)
        with agent.turn("tidy"):
            agent.bash(f"rm {key}")
        assert project.settle() and bool(holders(home)) != purged
        assert run_json("purge", key, "--yes")["guarded_versions"] == (0 if purged else 2)
        assert holders(home) == []
    assert run_json("include", key)["included"] == [str(key)]
    assert "no copy of it" in run("purge", sandbox / "typo", "--yes", status=1).stderr
    assert "Purge it there" in run("purge", other / "a", "--yes", status=1).stderr


def test_a_file_that_is_guarded_here_and_recorded_in_its_own_folder(home, project, agent, sandbox):
    put(sandbox / "notes", {"key": SECRET, "other": "a"})
    with agent.turn("tidy"):
        agent.bash("rm ../notes/key")
    assert project.settle() and holders(home)
    preview = run("purge", "../notes/key", "--dry-run").stdout
    assert f"{sandbox}/notes is recorded too" in preview
    purged = run_json("purge", "key", "--yes", cwd=sandbox / "notes")
    assert (purged["versions"], purged["guarded_versions"], purged["recorded_in"]) == (2, 1, [])
    assert holders(home) == []


def test_a_purge_reaches_the_projects_worktrees(root, home, sandbox):
    git = "git -c user.name=a -c user.email=a@b.c"
    script = f"git init -q; git add .; {git} commit -qm first; git worktree add -q ../other"
    subprocess.run(script, shell=True, check=True)
    put(sandbox / "other", {"data/key": SECRET})
    for folder in (root, sandbox / "other"):
        run("checkpoint", cwd=folder)
    assert holders(home)
    run("purge", "data/key", "--yes")
    assert holders(home) == []


@pytest.mark.parametrize("stage", ["purge.committed", "purge.guarded"])
def test_the_next_daemon_finishes_a_killed_purge(root, home, project, tmp_path, stage):
    put(root, {"data/key": SECRET, "big.bin": SECRET * 20_000})
    with Traps(home, tmp_path) as traps:
        project.checkpoint()
        with traps.armed("kill", [stage, 1]), pytest.raises(DaemonError):
            cleanup.purge(project, ["data/key", "big.bin"])
        assert holders(home)
        traps.start()
        project.settle()
        wait_for(lambda: not list(home.path.glob("folders/*/guarded/held/*")), "the link to go")
        cleanup.collect(project, dry_run=True)  # it waits behind the purge
        assert holders(home) == []


@pytest.fixture
def damageable(root, home, project):
    """A store with two deleted files and a current one, and no daemon."""
    data = {f"data/{name}": random.Random(name).randbytes(3000) for name in ("a", "b", "c")}
    put(root, data)
    with ScriptedAgent(root, home) as agent, agent.turn("tidy"):
        agent.bash("rm data/a data/b")
    project.checkpoint()
    run("daemon", "stop")
    return next(home.path.glob("folders/*/guarded/guard.db")), data


def guard_check(*options, status):
    findings = run_json("doctor", *options, status=status)["findings"]
    return next(each for each in findings if each["check"] == "guard store")


def test_doctor_finds_a_damaged_copy_and_keeps_the_rest(damageable, project, guard_store):
    file, data = damageable
    stored = file.read_bytes()
    for path in ("data/a", "data/c"):
        stored = stored.replace(data[path][:20], bytes(20))
    file.write_bytes(stored)
    assert "2 copies cannot be read" in guard_check(status=1)["message"]
    assert "1 copy could not be read" in guard_check("--fix", "--yes", status=0)["message"]
    assert guard_check(status=0)["verdict"] == "ok"
    (prompt,), (step,) = settled_log(project, "prompt"), settled_log(project, "step")
    assert [(loss.path, bool(loss.lost)) for loss in step.losses] == [
        ("data/a", True),
        ("data/b", False),
    ]
    for path in ("data/b", "data/c"):
        assert bytes_at(guard_store(), path, prompt.guard_mark) == data[path]


def test_doctor_replaces_a_store_that_cannot_be_read(damageable, project):
    file, _ = damageable
    file.write_bytes(os.urandom(50_000))
    assert run_json("stats")["disk"]["guarded_bytes"] == 50_000
    assert guard_check(status=1)["verdict"] == "problem"
    assert guard_check("--fix", "--yes", status=0)["verdict"] == "repaired"
    assert project.checkpoint().protection.files == 1
    assert all(loss.lost for each in project.log() for loss in each.losses)
