import shutil
import subprocess
from pathlib import Path

import pytest

from support.folders import picture
from support.recording import run, run_json, settled_log
from turntree.core.api import Project
from turntree.core.api.browsing import View, listing_of
from turntree.core.demo.agent import ScriptedAgent


def shell(line, cwd=None):
    return subprocess.check_output(line, shell=True, cwd=cwd, text=True)


@pytest.fixture
def first_turn(root, home, project):
    with ScriptedAgent(root, home) as agent, agent.turn("write a"):
        agent.write("a.txt", "one\ntwo\nthree\nfour\n")
    return settled_log(project)[-1]


def test_a_fork_is_that_moment_with_its_own_git_and_conversation(root, home, project, sandbox):
    shell("git init -q; echo '.env\nnode_modules' > .gitignore; git add .; git commit -qm one")
    shell("git remote add origin https://example.invalid/x; mkdir empty node_modules")
    shell(f"echo KEY=1 > .env; touch node_modules/x; ln -s {root}/empty link")
    with ScriptedAgent(root, home) as agent:
        with agent.turn("first"):
            agent.bash("echo a > a; chmod 750 a")
        then = settled_log(project)[-1]
        with agent.turn("second"):
            agent.bash("echo b > a; git add .; git commit -qm two")
    before, fork = picture(root, skip=()), sandbox / "other way"
    made = run_json("fork", then.id, "--to", "../other way")

    assert made["directory"] == str(fork)
    assert shell("cat a .env; stat -c %a a; ls -d empty node_modules/x; readlink link", fork) == (
        f"a\nKEY=1\n750\nempty\nnode_modules/x\n{fork}/empty\n"
    )
    assert shell("git log --format=%s; git status -s; git remote get-url origin", fork) == (
        "one\n?? a\n?? link\nhttps://example.invalid/x\n"
    )
    assert not shell("find .git -type f -links +1 -o -name alternates", fork)
    with ScriptedAgent(fork, home, resume=made["resume"][-1]) as agent:
        assert agent.prompts() == ["first"]
        with agent.turn("another second"):
            agent.bash("echo c > a; git add .; git commit -qm three; git gc -q")
    assert picture(root, skip=()) == before

    last = settled_log(project)[-1]
    assert (last.session, last.branch, last.out_of_step) == (made["session"], "other way", False)
    assert project.load(made["checkpoint"]).parent == then.id
    assert project.session(made["session"]).forked_from == then.session
    assert listing_of(project, View(then.session)).holds(last)


def test_the_original_keeps_its_branch_and_its_conversation(first_turn, project, sandbox):
    conversation = project.session(first_turn.session).conversation
    made = run_json("fork", "@", "--to", sandbox / "fork")
    assert project.checkpoint().checkpoint.branch == "write"
    Project(sandbox / "fork").restore(first_turn.id)
    assert project.session(first_turn.session).conversation == conversation
    assert project.session(made["session"]).conversation != conversation


@pytest.mark.parametrize("place", ["inner/fork", ".", "../full", "../full/file", "../alias/fork"])
def test_a_place_that_is_taken_or_inside_is_refused(first_turn, root, sandbox, place):
    shell("mkdir full; touch full/file; ln -s project alias", sandbox)
    before = picture(root, skip=()), picture(sandbox / "full", skip=())
    run("fork", "@", "--to", place, status=1)
    assert (picture(root, skip=()), picture(sandbox / "full", skip=())) == before


def test_the_place_of_a_deleted_fork_can_be_used_again(first_turn, sandbox):
    run("fork", "@", "--to", sandbox / "fork")
    shutil.rmtree(sandbox / "fork")
    assert run_json("forks") == []
    assert run_json("fork", "@", "--to", sandbox / "fork")["branch"] == "fork-2"
    assert [each["name"] for each in run_json("forks")] == ["project", "fork"]


def test_a_fork_within_another_repository_is_still_a_fork(first_turn, sandbox):
    shell("git init -q other", sandbox)
    made = run_json("fork", "@", "--to", sandbox / "other" / "fork")
    assert Project(made["directory"]).current().id == made["checkpoint"]


def test_a_checkpoint_without_files_forks_as_a_conversation(first_turn, project, home, sandbox):
    run("daemon", "stop")
    shell(f"""python3 -c "import sqlite3; sqlite3.connect('{home.database}').executescript(
        'UPDATE checkpoints SET snapshot = NULL, base = NULL')" """)
    made = run_json("fork", first_turn.id, "--to", sandbox / "fork")
    assert not any(Path(made["directory"]).iterdir()) and "not its files" in made["notes"][0]
    with ScriptedAgent(sandbox / "fork", home, resume=made["resume"][-1]) as agent:
        assert agent.prompts() == ["write a"]


def test_forks_are_compared_and_the_winner_is_picked_back(first_turn, root, home, sandbox):
    for name, word in (("left", "wrong"), ("right", "TWO")):
        made = run_json("fork", "@", "--to", sandbox / name)
        with ScriptedAgent(sandbox / name, home, resume=made["resume"][-1]) as agent:
            agent.begin("shout")
            agent.edit("a.txt", "two", word)
            agent.finish()
    (sandbox / "right" / "by hand").write_text("mine\n")
    (root / "a.txt").write_text("one\ntwo\nthree\nfour\nfive\n")

    compared = run_json("forks", "--check", "touch litter; grep TWO a.txt")
    assert [(c["name"], c["files"], c["turns"], c["check"]["verdict"]) for c in compared] == [
        ("project", {"a.txt": [1, 0]}, 0, "fail"),
        ("left", {"a.txt": [1, 1]}, 1, "fail"),
        ("right", {"a.txt": [1, 1], "by hand": [1, 0]}, 1, "pass"),
    ]
    assert [each["cost_usd"] > 0 for each in compared] == [False, True, True]
    assert "project (original)" in run("forks").stdout

    run("pick", "--fork", "right", "--yes")
    assert shell("cat a.txt 'by hand'; ls") == "one\nTWO\nthree\nfour\nfive\nmine\na.txt\nby hand\n"
    run("undo", "--yes")
    assert shell("cat *") == "one\ntwo\nthree\nfour\nfive\n"
