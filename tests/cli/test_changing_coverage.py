"""A file that starts or stops being recorded is neither added nor deleted."""

import pytest

from support.folders import shell
from support.recording import run, run_json, settled_log
from turntree.core.protocol.client import stop_daemon


def step(project, agent, command):
    project.checkpoint()
    with agent.turn("change"):
        agent.bash(command)
    return settled_log(project, "step")[-1]


def statuses(checkpoint):
    return {each["path"]: each["status"] for each in run_json("show", checkpoint.id)["changes"]}


def test_a_file_that_becomes_ignored_is_still_there_and_guarded(project, agent, root):
    shell("mkdir data; echo 1 > data/a; echo 2 > data/gone; echo 3 > b.db; touch .gitignore")
    made = step(project, agent, "rm data/gone; printf 'data\\n*.db\\n' > .gitignore")
    assert statuses(made) == {
        ".gitignore": "modified",
        "b.db": "skipped",
        "data/a": "skipped",
        "data/gone": "removed",
    }
    assert (made.files_deleted, made.lines_removed) == (1, 1)
    assert "b.db  still there, but now ignored" in run("show", made.id).stdout
    assert project.diff(made.parent).removed == ("data/gone",)
    assert "b.db" not in run("diff", made.parent, made.id).stdout.replace("*.db", "")
    [loss] = step(project, agent, "rm b.db").losses
    assert (loss.path, loss.lost) == ("b.db", None)


def test_a_rule_added_while_the_daemon_is_stopped(project, home):
    shell("echo 1 > a.db")
    start = project.checkpoint().checkpoint.id
    stop_daemon(home)
    shell("echo '*.db' > .gitignore")
    assert "S a.db (still there, but now ignored)" in run("diff", start, "--names").stdout


def test_a_tracked_file_that_matches_a_rule_is_deleted_as_any_other(project, agent, root):
    shell("git init -q; echo '*.db' > .gitignore; echo 1 > a.db; git add -f a.db")
    assert statuses(step(project, agent, "git rm -q --cached a.db")) == {"a.db": "skipped"}
    shell("git add -f a.db")
    made = step(project, agent, "rm a.db")
    assert statuses(made) == {"a.db": "removed"}
    project.revert(made.id)
    assert (root / "a.db").read_text() == "1\n"


@pytest.mark.parametrize(
    ("before", "command"),
    [
        ("echo old > .gitignore; seq 50 > old", ": > .gitignore; echo > new"),
        ("seq 9000 > old", "seq 50 > old; echo > new"),
        ("echo old > .gitignore; seq 50 | tee old > twin", "rm twin; : > .gitignore; echo > new"),
        ("seq 9000 > old; seq 50 > twin", "mv twin old; echo > new"),
    ],
    ids=["no longer ignored", "shrunk", "like a rename", "replaced by a small file"],
)
def test_a_revert_deletes_no_file_that_existed(project, agent, root, before, command):
    (root / ".turntree.toml").write_text("[recording]\nmax_file_mb = 0.01\n")
    shell(before)
    made = step(project, agent, command)
    found = statuses(made)
    assert (found["old"], found["new"]) == ("modified", "added")
    assert project.diff(made.parent, made.id).added == ("new",)
    assert len(project.blame("old")) == 50
    project.revert(made.id)
    assert (root / "old").exists() and not (root / "new").exists()
    assert (root / "twin").exists() == ("twin" in before)
