"""What git cannot give back, destroyed by the real Claude Code and brought back by the commands."""

import sqlite3
import sys
from contextlib import closing

from support.folders import picture
from support.guarded import put
from support.recording import run, run_json, settled_log
from support.repositories import commit, every_byte, git, seen

RESET = """
import sqlite3
with sqlite3.connect("dev.db") as database:
    database.execute("DELETE FROM users")
"""


def users(root):
    with closing(sqlite3.connect(root / "dev.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM users").fetchone()[0]


def actions(outcome):
    return {each["path"]: each["action"] for each in outcome["guarded"]}


def test_data_a_database_a_branch_and_the_checkout_come_back(claude, project, root):
    git("init", "-qb", "main")
    commit(root, ".gitignore", "data/\ndev.db*\n")
    commit(root, "reset.py", RESET)
    for branch in ("topic", "other"):
        git("switch", "-qc", branch)
        commit(root, "app.py", f"{branch}\n", f"Work on {branch}")
        git("switch", "-q", "main")
    commit(root, "app.py", "main\n", "Work on main")
    put(root, {"data/raw/a.csv": "1,2\n", "data/b.csv": "3,4\n"})
    (root / "data/b.csv").chmod(0o600)
    data, in_git = picture(root / "data"), seen(root)
    commands = ["rm -rf data", f"{sys.executable} reset.py"]
    commands += ["git branch -D topic", "git checkout other"]
    claude.script["TIDY"] = [[claude.shell(command)] for command in commands]

    # As a development server does, this holds the database open, with its rows still in the log.
    with closing(sqlite3.connect(root / "dev.db", isolation_level=None)) as server:
        server.executescript("PRAGMA journal_mode = WAL; CREATE TABLE users (name)")
        server.executemany("INSERT INTO users VALUES (?)", [("ann",), ("bo",), ("cy",)])
        claude.run("TIDY")
    start, *steps, _ = settled_log(project)
    assert [[(loss.path, loss.harm, loss.lost) for loss in step.losses] for step in steps] == [
        [("data/", "deleted", None)],
        [("dev.db", "overwritten", None)],
        [],
        [],
    ]
    rows = run("log").stdout
    for words in ("data/", "dev.db", "Deleted branch topic", "Switched to branch other"):
        assert words in rows
    assert "data/" in run("diff", start.id, steps[0].id).stderr
    assert users(root) == 0
    after, git_after = picture(root), seen(root)

    preview = run("restore", start.id, "--dry-run").stdout
    assert "Work on main" in preview and "Work on other" in preview and "--git" in preview
    untouched = every_byte(root / ".git")
    plain = run_json("restore", start.id, "--yes")
    assert actions(plain) == {"data/b.csv": "create", "data/raw/a.csv": "create", "dev.db": "keep"}
    assert (plain["git"]["then"]["branch"], plain["git"]["now"]["branch"]) == ("main", "other")
    assert (picture(root / "data"), users(root)) == (data, 0)
    assert every_byte(root / ".git") == untouched
    run("undo", "--yes")
    assert picture(root) == after

    run("revert", steps[2].id, "--git", "--yes")
    assert seen(root) == git_after | {"refs": in_git["refs"]}
    run("undo", "--yes")

    whole = run_json("restore", start.id, "--guarded", "--git", "--yes")
    assert actions(whole)["dev.db"] == "overwrite"
    assert (picture(root / "data"), users(root), seen(root)) == (data, 3, in_git)
    run("undo", "--yes")
    assert (users(root), seen(root), (root / "data").exists()) == (0, git_after, False)
