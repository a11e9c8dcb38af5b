"""A database and its side files are saved and restored as one, and never from under a program."""

import os

import pytest

from support.context_server import running_postgres
from support.databases import Server, add_rows, held_open, rows_in
from support.folders import shell, write_files
from support.recording import run, run_json, settled_log
from turntree.core.api import ConflictError, Kind, Project, RefusedError, Resolution

IGNORES = ["", "dev.db", "*-wal\n*-shm", "dev.db*", "dev.db\n*-shm"]


def last(project, kind=Kind.STEP):
    return settled_log(project, kind)[-1].id


@pytest.mark.parametrize("ignored", IGNORES)
def test_a_restore_and_its_undo_lose_no_row_whatever_git_ignores(project, agent, root, ignored):
    shell("git init -q")
    (root / ".gitignore").write_text(ignored)
    with Server(root / "dev.db") as server:
        server.add(1)
        with agent.turn("work"):
            agent.write("app.py", "1")
        then = last(project, Kind.TURN)
        server.add(500)
    run("restore", then, "--files", "--yes")
    assert rows_in(root / "dev.db") == (501 if ignored.startswith("dev.db") else 1)
    run("undo", "--yes")
    assert rows_in(root / "dev.db") == 501


@pytest.mark.parametrize("ignored", ["", "*-wal\n*-shm"])
@pytest.mark.parametrize("paths", [(), ("dev.db",)])
def test_a_later_wal_is_saved_and_not_replayed_over_an_earlier_database(
    project, root, ignored, paths
):
    (root / ".gitignore").write_text(ignored)
    add_rows(root / "dev.db", 1)
    then = run_json("checkpoint")["id"]
    with Server(root / "dev.db") as server:
        server.add(500)
        server.kill()
    project.restore(then, paths)
    assert rows_in(root / "dev.db") == 1
    project.undo()
    assert rows_in(root / "dev.db") == 501


@pytest.mark.parametrize("journal_mode", ["wal", "delete"])
def test_an_open_database_is_refused_and_with_force_kept(root, journal_mode):
    (root / "app.py").write_text("old")
    add_rows(root / "dev.db", 1, journal_mode)
    then = run_json("checkpoint")["id"]
    (root / "app.py").write_text("new")
    with Server(root / "dev.db", journal_mode) as server:
        server.add(10)
        program = f"(process {server.process.pid})"
        assert program in run_json("restore", then, "--dry-run")["blocked"]
        assert program in run("restore", then, "--yes", status=1).stderr
        assert (root / "app.py").read_text() == "new"
        [kept] = run_json("restore", then, "--yes", "--force")["kept"]
        assert (kept["path"], program in kept["reason"]) == ("dev.db", True)
        assert (root / "app.py").read_text() == "old"
        server.add(100)
    assert rows_in(root / "dev.db") == 111


def test_an_open_database_that_would_not_change_is_no_obstacle(project, root):
    add_rows(root / "dev.db", 1)
    with Server(root / "dev.db") as server:
        then = run_json("checkpoint")["id"]
        (root / "app.py").write_text("new")
        server.execute("SELECT * FROM t")
        assert [change.path for change in project.restore(then).changes] == ["app.py"]


def test_a_file_that_is_being_written_is_kept_and_one_that_is_only_read_is_not(project, root):
    shell("echo old | tee log page")
    then = run_json("checkpoint")["id"]
    shell("echo new | tee log page")
    with held_open(root / "log", "a") as writer, held_open(root / "page", "r"):
        [kept] = project.restore(then).kept
    assert (kept.path, kept.reason) == ("log", f"open for writing in cat (process {writer})")
    assert shell("cat log page") == "new\nold\n"


def test_a_revert_takes_a_database_back_whole(project, agent, root):
    add_rows(root / "dev.db", 1)
    with Server(root / "dev.db") as server, agent.turn("seed"):
        agent.use("Bash", {"command": "seed"}, lambda: server.add(5) or "")
        agent.use("Bash", {"command": "seed"}, lambda: server.add(5) or "")
        agent.use("Bash", {"command": "stop"}, lambda: server.stop() or "")
    assert not os.path.exists(root / "dev.db-wal")
    project.revert(last(project, Kind.TURN))
    assert rows_in(root / "dev.db") == 1
    project.undo()
    assert rows_in(root / "dev.db") == 11


@pytest.mark.parametrize("resolution, rows", [(Resolution.MINE, 106), (Resolution.THEIRS, 1)])
def test_a_revert_never_mixes_one_moments_database_with_anothers_wal(
    project, agent, root, resolution, rows
):
    add_rows(root / "dev.db", 1)
    with agent.turn("seed"):
        agent.use("Bash", {"command": "seed"}, lambda: add_rows(root / "dev.db", 5) or "")
        agent.write("app.py", "1")
    with Server(root / "dev.db") as server:
        server.add(100)
        server.kill()
    with pytest.raises(ConflictError, match=r"dev.db \(it is a database"):
        project.revert(last(project, Kind.TURN))
    project.revert(last(project, Kind.TURN), resolution=resolution)
    assert rows_in(root / "dev.db") == rows


@pytest.mark.parametrize("name", ["dev.db", "data"])
def test_a_revert_does_not_put_a_database_back_beside_a_stray_wal(project, agent, root, name):
    add_rows(root / name, 1)
    with agent.turn("wreck it"), Server(root / name) as server:
        agent.use("Bash", {"command": "seed"}, lambda: server.add(500) or server.kill() or "")
        agent.bash(f"rm {name}")
    project.revert(last(project, Kind.TURN), resolution=Resolution.THEIRS)
    assert rows_in(root / name) == 1


@pytest.mark.parametrize("ignored", ["*.duckdb", "*.wal"])
def test_duckdbs_log_goes_with_its_database(project, root, ignored):
    write_files(root, {".gitignore": ignored, "a.duckdb": "1", "a.duckdb.wal": "1"})
    then = run_json("checkpoint")["id"]
    write_files(root, {"a.duckdb": "2", "a.duckdb.wal": "2"})
    project.restore(then)
    assert shell("cat a.duckdb a.duckdb.wal") == ("11" if ignored == "*.wal" else "22")


@pytest.mark.parametrize(
    "others, held", [("CURRENT LOCK", "tables/3.log"), ("segments", "write.lock")]
)
def test_a_data_folder_in_use_is_refused_and_with_force_kept_whole(project, root, others, held):
    shell(f"mkdir -p db/tables; cd db; touch {others} {held}; echo 1 | tee tables/1 ../app.py")
    then = run_json("checkpoint")["id"]
    shell("rm db/tables/1; echo 2 | tee db/tables/2 app.py")
    with held_open(root / "db" / held, "a") as pid:
        assert f"process {pid}" in run("restore", then, "--yes", status=1).stderr
        assert [each.path for each in project.restore(then, force=True).kept] == ["db"]
    assert shell("cat app.py db/tables/[12]") == "1\n2\n"
    project.restore(then)
    assert shell("cat db/tables/[12]") == "1\n"


@pytest.mark.slow
def test_a_running_postgresql_in_the_project_is_left_whole():
    import psycopg

    with running_postgres() as new_database:
        project, url = Project(new_database.folder), new_database()
        then = project.checkpoint().checkpoint.id
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE TABLE t AS SELECT generate_series(1, 500)")
            connection.execute("CHECKPOINT")
        with pytest.raises(RefusedError, match=r"database data .* postgres \(process"):
            project.restore(then)
        assert project.restore(then, force=True).changes == ()
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT count(*) FROM t").fetchone() == (500,)


def test_a_data_folder_with_ignored_files_is_kept_whole(project, root):
    shell("echo '*.log' > .gitignore; mkdir db; cd db; echo 1 | tee CURRENT LOCK 3.log")
    then = run_json("checkpoint")["id"]
    shell("cd db; rm 3.log; echo 2 | tee CURRENT 5.log")
    assert [each.path for each in project.restore(then).kept] == ["db"]
    assert shell("cat db/CURRENT") == "2\n"


def test_a_purge_takes_the_side_files_too(root):
    with Server(root / "dev.db") as server:
        server.add(1)
        run("checkpoint")
        server.kill()
    shell("touch travel travel-journal")
    run("checkpoint")
    purged = run_json("purge", "dev.db", "travel", "--yes")["paths"]
    assert purged == ["dev.db", "dev.db-shm", "dev.db-wal", "travel"]
