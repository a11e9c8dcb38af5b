"""Guarded files come back under the rules that hold for recorded ones."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.databases import Server, add_rows, held_open, rows_in
from support.folders import picture, shell
from support.guarded import configure, put
from support.guarded_restores import actions
from support.recording import run
from turntree.core.api import Scope, cleanup
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.errors import RefusedError, StoreError
from turntree.core.protocol.client import stop_daemon


def reasons(outcome):
    return {each.path: each.reason for each in outcome.guarded}


def test_a_stale_log_is_not_replayed_into_a_restored_database(project, root, start, step):
    add_rows("data/dev.db", 5)
    start = project.checkpoint().checkpoint.id
    with Server("other.db") as server:
        server.add(50)
        server.kill()
    step("rm data/dev.db; mv other.db-wal data/dev.db-wal; rm other.db*")
    after = picture(root)
    assert actions(project.restore(start)) == {"data/dev.db": "create"}
    assert project.restore(start, guarded=True).changes == ()
    assert not os.path.exists("data/dev.db-wal") and rows_in("data/dev.db") == 5
    project.undo()
    project.undo()
    assert picture(root) == after


def test_an_open_database_refuses_the_overwrite_and_an_undo_keeps_its_log(
    project, root, start, agent
):
    with Server("data/dev.db") as server:
        server.add(5)
        start = project.checkpoint().checkpoint.id
        with agent.turn("empty it"):
            agent.use(
                "Bash", {"command": "wipe dev.db"}, lambda: server.execute("DELETE FROM t") or ""
            )
            agent.bash("rm run.log")
        server.add(1)
        with pytest.raises(RefusedError, match=f"dev.db.*process {server.process.pid}"):
            project.restore(start, guarded=True)
        done = project.restore(start, guarded=True, force=True)
        assert actions(done) == {"data/dev.db": "keep", "run.log": "create"}
        server.kill()
    killed = picture(root)
    assert actions(project.restore(start, "data/dev.db")) == {"data/dev.db": "overwrite"}
    assert rows_in("data/dev.db") == 5
    project.undo()
    assert picture(root) == killed and rows_in("data/dev.db") == 1


def test_the_log_of_another_database_goes_only_with_it(project, root, start, step):
    put(root, {"data/d.duckdb": "main", "data/d.duckdb.wal": "log"})
    start, before = project.checkpoint().checkpoint.id, picture(root)
    step("echo merged > data/d.duckdb; rm data/d.duckdb.wal")
    assert set(actions(project.restore(start)).values()) == {"keep"}
    project.restore(start, "data/d.duckdb")
    assert picture(root) == before


def test_a_data_folder_is_restored_whole_or_not_at_all(project, root, start, step):
    put(root / "data/level", {"CURRENT": "1", "LOCK": "", "1.ldb": "old"})
    start, before = project.checkpoint().checkpoint.id, picture(root)
    step("cd data/level; rm 1.ldb; echo 2 > CURRENT")
    assert set(actions(project.restore(start)).values()) == {"keep"}
    with held_open("data/level/LOCK", "w") as pid, pytest.raises(RefusedError, match=str(pid)):
        project.restore(start, guarded=True)
    step("echo new > data/level/2.ldb")
    assert "newer files" in reasons(project.restore(start, guarded=True))["data/level/1.ldb"]
    shell("mv data/level ../aside")
    project.restore(start, "data/level")
    assert picture(root) == before


def test_a_data_folder_that_is_partly_recorded_stays_whole(project, root, start, step):
    put(root / "db", {"CURRENT": "1", "LOCK": "", "1.log": "old", "2.log": "stays"})
    start = project.checkpoint().checkpoint.id
    step("rm db/1.log; echo 2 > db/CURRENT")
    after, done = picture(root), project.restore(start, guarded=True)
    assert (actions(done), picture(root)) == ({"db/1.log": "keep"}, after)


def test_a_file_that_is_open_for_writing_is_kept(project, root, start, step):
    step("echo x > run.log; rm data/a")
    with held_open("run.log", "a") as pid:
        done = project.restore(start, guarded=True)
    assert actions(done) == {"data/a": "create", "run.log": "keep"}
    assert f"process {pid}" in reasons(done)["run.log"]


@pytest.mark.parametrize("replacement", ["ln -s ../elsewhere data", "echo file > data"])
def test_what_stands_in_a_folders_place_is_never_entered(project, root, start, step, replacement):
    (elsewhere := root.parent / "elsewhere").mkdir()
    before = picture(root)
    step(f"rm -r data; {replacement}")
    after = picture(root)
    assert set(actions(project.restore(start)).values()) == {"keep"}
    assert picture(root) == after
    project.restore(start, guarded=True)
    assert picture(root) == before and not picture(elsewhere)
    project.undo()
    assert picture(root) == after


def test_a_folder_in_a_files_place_is_kept(project, root, start, step):
    step("rm data/a; mkdir data/a; echo new > data/a/new")
    assert actions(project.restore(start, guarded=True)) == {"data/a": "keep"}
    assert (root / "data/a/new").exists()


@pytest.mark.parametrize(
    "command",
    [
        "rm -r data; echo '' > .gitignore",
        "rm -r data; mkdir data; echo '*.log' > .gitignore; echo new > data/new",
        "rm -r app; echo file > app",
        "rm -r app; ln -s data app",
    ],
)
def test_recorded_and_guarded_files_come_back_together(project, root, start, step, command):
    before = picture(root)
    step(command)
    after = picture(root)
    project.restore(start)
    assert {path: each for path, each in picture(root).items() if path != "data/new"} == before
    project.undo()
    assert picture(root) == after


@pytest.mark.parametrize("hooks", ["arrive", "stop"])
def test_a_project_folder_that_was_deleted_whole(project, root, home, start, sandbox, hooks):
    before, agent = picture(root), ScriptedAgent(root, home).__enter__()
    agent.begin("tidy up")
    agent.hook("PreToolUse", **(call := {"tool_name": "Bash", "tool_use_id": "1"}), tool_input={})
    shutil.rmtree(root)
    if hooks == "arrive":
        agent.root = sandbox
        agent.hook("PostToolBatch", tool_calls=[call])
    project.restore(start, scope=Scope.FILES, force=True)
    assert picture(root) == before
    project.undo(force=True)
    assert picture(root) == {}


def test_a_project_folder_that_was_deleted_and_made_again(root, home, start, sandbox):
    before = picture(root)
    with ScriptedAgent(root, home) as agent, agent.turn("tidy up"):
        agent.root = sandbox
        agent.use("Bash", {"command": "rm"}, lambda: shutil.rmtree(root) or "")
    assert "mkdir" in run("restore", start, "--yes", cwd=sandbox, status=1).stderr
    root.mkdir()
    run("restore", start, "--yes", cwd=root)
    assert picture(root) == before


def test_a_file_that_stopped_being_ignored_and_was_then_deleted(project, root, start, step):
    before = picture(root)
    shell("echo '' > .gitignore")
    step("rm -r data")
    project.restore(start)
    assert picture(root) == before


@pytest.mark.parametrize("command", ["rm data/a", "echo junk > data/a"])
def test_a_file_that_was_destroyed_and_then_edited(project, root, start, agent, command):
    before = picture(root)
    with agent.turn("start again"):
        agent.bash(command)
        agent.write("data/a", "rewritten")
    after = picture(root)
    project.restore(start)
    assert picture(root) == before
    project.undo()
    assert picture(root) == after


def test_what_a_watched_command_deleted_comes_back_but_not_what_it_made(project, root, start):
    before = picture(root)
    run("watch", "--", "sh", "-c", "echo made > data/made")
    run("watch", "--", "sh", "-c", "rm -r data")
    project.restore(start)
    assert picture(root) == before


def test_a_checkpoint_from_before_guarding_began(home, project, root, start, step):
    before = picture(root)
    stop_daemon(home)
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE checkpoints SET guard_mark = NULL")
    shutil.rmtree(home.folder_state(project.load(start).folder) / "guarded")
    project.checkpoint()
    step("rm -r data")
    project.restore(start)
    assert picture(root) == before


def test_a_version_that_was_written_in_place_is_reported_lost(home, project, root, agent, step):
    configure(home, max_file_mb=0.1)
    put(root, {"big": os.urandom(300_000), "wipe.sh": "head -c 200000 /dev/zero > big"})
    start = project.checkpoint().checkpoint.id
    culprit = step("sh wipe.sh")
    if not project.load(culprit).losses[0].lost:
        pytest.skip("this disk has reflinks")
    assert actions(project.restore(start)) == {"big": "lost"}
    assert "Done in part" in run("restore", start, "--yes").stdout
    for attempt in (lambda: project.restore(start, "big"), lambda: project.revert(culprit)):
        with pytest.raises(RefusedError, match="big cannot come back: it was written in place"):
            attempt()


def test_the_guards_own_link_is_no_reason_for_a_warning(home, project, root):
    configure(home, max_file_mb=0.1)
    put(root, {"grows": "small"})
    start = project.checkpoint().checkpoint.id
    put(root, {"grows": os.urandom(300_000)})
    project.checkpoint()
    assert project.restore(start, dry_run=True).warnings == ()
    os.link("grows", "../other")
    assert "hard link of grows" in project.restore(start, dry_run=True).warnings[0]


def test_a_damaged_copy_does_not_stop_the_others_for_good(home, project, root, start, step):
    step("rm -r data")
    after, store = picture(root), home.folder_state(project.load(start).folder) / "guarded"
    with closing(sqlite3.connect(store / "guard.db")) as database, database:
        database.execute("UPDATE chunk_data SET data = x'00' WHERE data = ?", [b"b\n"])
    with pytest.raises(StoreError, match=r"data/deep/b.*damaged"):
        project.restore(start)
    assert picture(root) == after
    assert actions(project.restore(start))["data/deep/b"] == "lost"
    assert (root / "data/a").exists()


def test_a_purged_path_does_not_come_back(project, root, start, step):
    step("rm -r data")
    cleanup.purge(project, ["data/deep"])
    assert actions(project.restore(start)).keys() == {"data/a", "data/link"}


def test_the_agent_is_told_of_the_guarded_files_that_a_revert_changed(project, start, step, agent):
    project.revert(step("rm run.log"))
    assert "run.log" in agent.begin("go on")
    agent.finish()


def test_names_that_are_not_text(project, root, start, step):
    put(root, {os.fsdecode(b"data/\xff\n[red]"): "odd"})
    before = picture(root)
    culprit = step("rm -r data")
    run("revert", culprit, "--yes")
    assert picture(root) == before
    run("undo", "--yes")
    assert not (root / "data").exists()


@pytest.mark.caseless
def test_a_disk_that_ignores_case(project, root, start, step):
    before = picture(root)
    step("rm -r data")
    step("mkdir DATA; echo new > DATA/A")
    done = project.restore(start)
    assert actions(done)["data/a"] == "keep" and (root / "data/a").read_text() == "new\n"
    project.restore(start, "Data/A")
    assert {path.lower(): each for path, each in picture(root).items()} == before


def test_a_database_that_was_only_linked_comes_back_with_its_log_applied(home, project, root, step):
    configure(home, guarded_mb=0.2)
    put(root, {".gitignore": "*.db"})
    with Server("dev.db") as server:
        server.execute("CREATE TABLE padding AS SELECT zeroblob(160000)")
        server.execute("PRAGMA wal_checkpoint")
        server.add(5)
        start = project.checkpoint().checkpoint.id
        assert os.stat("dev.db").st_nlink == 2
        step("rm dev.db*")
        server.kill()
    project.restore(start)
    assert picture(root).keys() == {".gitignore", "dev.db"} and rows_in("dev.db") == 5
