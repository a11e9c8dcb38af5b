"""The line for a step that destroyed something, its command, and silence for all else."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.alerts import ListeningAgent
from support.guarded import configure, put
from support.recording import run, settled_log
from support.repositories import commit, git
from turntree.core.model.records import Kind

SQL = sys.executable + " -c \"import sqlite3; sqlite3.connect('dev.db').executescript('{}')\""


@pytest.fixture
def claude(root, home, project):
    """In a project with every kind of work that git has no copy of."""
    git("init", "-qb", "main")
    git("config", "user.name", "A User")
    git("config", "user.email", "user@example.com")
    commit(root, ".gitignore", "data/\n*.db\n*.log\n.env*\nnode_modules/\n")
    put(root, {"app.py": "one\n", "clean.py": "clean\n", "lib/util.py": "util\n"})
    git("add", ".")
    git("commit", "-qm", "First")
    git("branch", "merged")
    git("switch", "-qc", "topic")
    commit(root, "topic.py", "topic\n")
    git("switch", "-q", "main")
    commit(root, "second.py", "second\n")
    put(root, {"app.py": "stashed\n"})
    git("stash", "push", "-qm", "half done")
    put(root, {"app.py": "one\nmine\n", "notes.txt": "my own notes\n", "app.log": "started\n"})
    put(root, {"data/a.csv": "a,1\n" * 50, "data/b.csv": "b,2\n", "node_modules/m/i.js": "m"})
    put(root, {".env": "KEY=secret\nPORT=80\n", "lib/__pycache__/util.pyc": "x"})
    with closing(sqlite3.connect(root / "dev.db")) as database:
        database.executescript("create table t(x); insert into t values (1)")
    project.checkpoint()
    with ListeningAgent(root, home) as opened:
        yield opened


def everything(root):
    files = (p for p in root.rglob("*") if p.is_file() and ".git" not in p.parts)
    with closing(sqlite3.connect(root / "dev.db")) as database:
        rows = list(database.iterdump())
    held = {p: p.read_bytes() for p in files if p.name != "dev.db"}
    return held, rows, git("for-each-ref"), git("stash", "list"), git("symbolic-ref", "HEAD")


def follow(line, project):
    assert project.settle()
    command = re.search(r"To get that back: `([^`]+)`", line)[1]
    command = command.replace("turntree revert", "turntree revert --yes")
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stderr)


def check(claude, project, cases):
    for command, words in cases.items():
        before = everything(claude.root)
        lines = claude.runs(command)
        assert [each.partition(". To get")[0] for each in lines] == [f"turntree: The agent {words}"]
        follow(lines[0], project)
        assert everything(claude.root) == before, command


def test_lost_files_get_a_line_whose_command_brings_them_back(claude, project):
    cases = {
        "rm -rf data .env": "deleted .env, 2 files in data/",
        ": > data/a.csv; : > .env": "emptied .env, data/a.csv",
        "printf 'KEY=\\nPORT=\\n' > .env; echo x > notes.txt": "overwrote .env, notes.txt",
        SQL.format("drop table t"): "overwrote dev.db",
        "git clean -fdq; git checkout -q .": (
            "deleted notes.txt, and discarded uncommitted changes to app.py"
        ),
        "rm app.py clean.py": "deleted app.py",
        f"echo {'x' * 400} > /dev/null\ngit -C . checkout -q app.py": (
            "discarded uncommitted changes to app.py"
        ),
        "cp .env .env.old; cp clean.py .env; rm .env.old": "overwrote .env",
    }
    check(claude, project, cases)


def test_losses_in_git_get_a_line_whose_command_brings_them_back(claude, project):
    cases = {
        "git branch -D topic merged; git stash drop": (
            'deleted branch topic, and dropped stash "On main: half done"'
        ),
        "git reset --hard HEAD~": (
            "discarded uncommitted changes to app.py, and dropped commits of main"
        ),
        "rm -rf .git": "deleted .git",
    }
    check(claude, project, cases)


def test_commits_that_are_left_on_a_detached_head_get_a_line(claude, project):
    assert claude.runs("git switch -q --detach", "git switch -q main") == []
    assert claude.runs("git switch -q --detach", "touch y; git add y; git commit -qm Y") == []
    assert claude.runs("git reset -q --soft HEAD~", "git commit -qm Again") == []
    left = git("rev-parse", "HEAD")
    (line,) = claude.runs("git switch -q main")
    assert "The agent dropped commits of a detached HEAD." in line
    follow(line, project)
    assert git("rev-parse", "HEAD") == left


def test_an_edit_tool_that_replaces_the_users_file_gets_a_line(claude, project, root, home):
    with ListeningAgent(root, home) as earlier, earlier.turn("draft"):
        earlier.write("draft.py", "first try\n")
    before = (root / "data/a.csv").read_text()
    with claude.turn("rewrite"):
        claude.write("notes.txt", "my own notes\nand more\n")
        for path in ("draft.py", "app.py", "clean.py"):
            claude.write(path, "something else\n")
    assert claude.heard() == []
    for path, held in {"notes.txt": "my own notes\nand more\n", "data/a.csv": before}.items():
        with claude.turn("replace"):
            claude.write(path, "something else\n")
        (line,) = claude.heard()
        assert f"The agent overwrote {path}." in line
        follow(line, project)
        assert (root / path).read_text() == held


def test_ordinary_work_is_silent(claude, project, root):
    with claude.turn("edit"):
        claude.edit("app.py", "mine", "ours")
        claude.edit(".env", "PORT=80", "PORT=8080")
        claude.write("draft.py", "draft\n")
        (root / "data/b.csv").unlink()  # the user's own doing
        claude.bash("echo more >> .env; echo made > data/own.csv; echo edit >> lib/util.py")
    assert claude.heard() == []
    for commands in [
        ["rm draft.py data/own.csv clean.py", "git checkout -q clean.py"],
        ["echo try >> clean.py", "git checkout -q clean.py"],
        ["rm -rf node_modules lib/__pycache__", "echo line >> app.log", "echo again > app.log"],
        [SQL.format("insert into t values (2)"), "sed -i.bak s/own/old/ notes.txt; rm *.bak"],
        ["cp dev.db backup.db; " + SQL.format("insert into t values (3)")],
        ["rm -f backup.db\n" + SQL.format("insert into t values (4)")],
        [SQL.format("insert into t values (5)") + " test_reset.py tests/password-reset.js"],
        ["mv notes.txt todo.txt; mv data/a.csv data/c.csv", "mv todo.txt data/"],
        ["git stash -uq", "git stash pop -q", "git branch -d merged"],
        ["git switch -qc wip; git commit -qam Wip; git switch -q main", "git merge -q wip"],
        ["git commit -q --amend -m Again; git reset -q --soft HEAD~"],
        ["sed -i.bak s/ours/tidy/ app.py; rm *.bak; git commit -qam 'Tidy and clean up'"],
        ["echo x >> app.py"],
        ["git checkout -qb x; echo y >> app.py; git commit -qam X; git checkout -q main"],
        ["git switch -qc next; git cherry-pick x; git commit -q --amend -m Y"],
        ["touch y; git add y; git commit -qm Z; git switch -q x", "git rebase -q next"],
    ]:
        assert claude.runs(*commands) == [], commands
    assert len(settled_log(project, Kind.STEP)) > 15


def test_a_file_that_the_agent_moved_or_edited_is_still_the_users(claude, project, root):
    assert claude.runs("mv notes.txt todo.txt", "echo more >> todo.txt", "echo new > new.py") == []
    (line,) = claude.runs("rm todo.txt; echo kept >> clean.py")
    assert re.fullmatch(
        r"turntree: The agent deleted todo\.txt\. To get that back: `turntree revert \w{8} "
        r"todo\.txt` in a shell, or `/turntree back` to undo the whole turn\.",
        line,
    )
    run("back", "--yes")
    assert (root / "todo.txt").read_text() == "my own notes\nmore\n"

    lines = claude.runs("git clean -fq new.py")  # an earlier turn's work is the user's by now
    assert "deleted new.py" in lines[-1]
    with claude.turn("delete what is written meanwhile"):
        put(root, {"it's new.txt": "typed during the turn"})
        claude.bash("rm it*; touch other")
    (line,) = claude.heard()
    assert "/turntree back" not in line
    follow(line, project)
    assert (root / "it's new.txt").exists() and (root / "other").exists()

    put(root, {"-rf": "an odd name", "data/c.csv": "c", "new\nline": "an odder one"})
    (line,) = claude.runs("rm -r data todo.txt .env ./-rf; touch stays")
    follow(line, project)
    assert all((root / each).exists() for each in ("data/a.csv", "-rf", ".env", "stays"))
    (line,) = claude.runs("rm new?line; touch goes")
    assert "deleted new\\nline." in line and "also takes out the other changes" in line


def test_a_subagents_steps_make_one_line_for_the_main_agent(claude, project, root):
    before = everything(root)
    with claude.turn("delegate"):
        for number, command in enumerate(["rm -r data", "git branch -D topic"]):
            call = {"tool_name": "Bash", "tool_input": {"command": command}, "agent_id": "sub"}
            claude.hook("PreToolUse", tool_use_id=str(number), **call)
            subprocess.run(command, shell=True, check=True)
            claude.hook("PostToolUse", tool_use_id=str(number), **call)
        assert claude.heard() == []
    (line,) = claude.heard()
    assert "deleted branch topic, 2 files in data/." in line
    follow(line, project)
    assert everything(root) == before


def test_what_was_not_saved_is_said_and_lines_can_be_turned_off(root, home, project):
    put(root, {".hg/store": "history", "one.txt": "one", "two.txt": "two"})
    project.checkpoint()
    with ListeningAgent(root, home) as claude:
        line = claude.runs("rm -r .hg one.txt")[-1]
        assert "deleted one.txt. To get" in line
        assert "It also deleted .hg/, which turntree could not save: " in line
        home.config.write_text("[inside]\nlines = false")
        assert claude.runs("rm two.txt") == []
        configure(home)
        assert claude.runs("true") == []
