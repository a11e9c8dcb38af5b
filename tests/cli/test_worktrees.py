"""A repository's worktrees are folders of one project, and outlast their deletion."""

import shutil

import pytest

from support.folders import shell
from support.recording import run, run_json
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.db.folders import off_limits
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon

PLACES = ["../w", ".claude/worktrees/w"]


@pytest.fixture(autouse=True)
def repository(root):
    shell("git init -q -b trunk; echo 1 | tee a b c; git add .; git commit -qm one")


@pytest.fixture
def work(root, home):
    def work(place, command="echo 2 > a"):
        """Make a worktree, and have an agent work in it. Returns the turn's checkpoint."""
        shell(f"git worktree add -q --detach {place}")
        with ScriptedAgent((root / place).resolve(), home) as agent, agent.turn("work"):
            agent.bash(command)
        return Project(root / place).current()

    return work


def listed(cwd=None):
    return [(f["name"], f["deleted"], sorted(f["files"])) for f in run_json("forks", cwd=cwd)]


@pytest.mark.parametrize("place", PLACES)
def test_a_deleted_worktree_is_shown_compared_forked_and_picked(project, root, work, place):
    shell("echo mine > untracked; echo mine > b; mkdir -p .claude/worktrees")
    before = project.checkpoint().checkpoint
    turn = work(place)
    assert listed() == [("project", False, []), ("w", False, ["a"])]
    shell(f"git worktree remove --force {place}")

    assert listed() == [("project", False, []), ("w", True, ["a"])]
    assert "w (deleted worktree)" in run("forks").stdout
    assert project.current() == before
    assert turn.id in [each["id"] for each in run_json("log")]
    assert f"turntree fork {turn.id[:8]}" in run("show", turn.id).stdout
    checks = run_json("forks", "--check", "grep 2 a")
    assert [each["check"]["status"] for each in checks] == [1, 0]
    assert run_json("fork", turn.id, "--to", "../again")["resume"]
    assert shell("cat a; git log --format=%s", root.parent / "again") == "2\none\n"
    assert "has been deleted" in run("forks", "send", "more", "w", status=1).stdout
    run("pick", "--fork", "w", "--yes")
    assert shell("cat a b untracked") == "2\nmine\nmine\n"


def test_its_difference_from_the_main_checkout_is_nobodys_work(project, root, agent, work):
    with agent.turn("in the main checkout"):
        agent.bash("echo agent > b; echo new > untracked")
    before = project.current()
    turn = work("../w")
    start = project.log(turn.session)[0]
    assert (start.parent, start.branch, start.files_deleted) == (before.id, "w", 0)
    assert {each["author"] for each in run_json("show", start.id)["changes"]} == {"git"}
    there = Project(root / "../w")
    assert [(line.session, line.prompt) for line in there.blame("b")] == [(None, None)]
    assert "changed nothing" in run("pick", start.id, "--yes", status=1).stderr
    run("revert", "--session", turn.session, "--yes", cwd=there.root)
    assert shell("git status --short", there.root) == ""
    assert project.checkpoint().checkpoint.branch == "main-checkout"


@pytest.mark.parametrize("renamed", [False, True])
def test_a_worktree_may_be_recorded_before_its_main_checkout(root, home, work, renamed):
    turn = work(".claude/worktrees/w")
    shell("git worktree remove --force .claude/worktrees/w")
    stop_daemon(home)
    main = root.rename(root.with_name("renamed")) if renamed else root
    assert listed(main)[1:] == [("w", True, ["a"])]
    run("pick", "--fork", "w", "--yes", cwd=main)
    assert (main / "a").read_text() == "2\n"
    head = Project(main).current()
    assert (head.project, head.branch, turn.branch) == (turn.project, "main", "w")


@pytest.mark.parametrize(
    "layout",
    [
        "git clone -q --bare project bare.git; cd bare.git",
        "git clone -q --bare project hub/.bare; cd hub; echo 'gitdir: ./.bare' > .git",
        "git clone -q --separate-git-dir apart project main; cd main",
    ],
)
def test_siblings_share_a_project_wherever_the_repository_is(root, layout):
    add = f"for w in one two; do git worktree add -q --detach {root.parent}/$w; done; pwd"
    main = shell(f"{layout}; {add}", root.parent).strip()
    first = run_json("checkpoint", cwd=root.parent / "one")
    for cwd in (root.parent / "two", main):
        assert [each["id"] for each in run_json("log", cwd=cwd)] == [first["id"]]
    assert run_json("checkpoint", cwd=root.parent / "two")["project"] == first["project"]
    assert run_json("log") == []


def test_relative_links_are_followed(project, root):
    shell("git worktree add -q ../w; echo 'gitdir: ../project/.git/worktrees/w' > ../w/.git")
    shell("echo ../../../../w/.git > .git/worktrees/w/gitdir")
    first = project.checkpoint().checkpoint
    assert run_json("checkpoint", cwd=root / "../w")["parent"] == first.id


def test_a_submodule_is_its_own_project_and_has_its_own_worktrees(project, root):
    shell("git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib")
    shell("git -C lib worktree add -q ../../lib-w")
    outer = project.checkpoint().checkpoint
    inner, linked = (run_json("checkpoint", cwd=root / each) for each in ("lib", "../lib-w"))
    assert outer.project != inner["project"] == linked["project"]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("place", ["../w", "../other"])
def test_a_new_worktree_is_not_taken_for_a_deleted_one(project, home, work, place, restarted):
    project.checkpoint()
    first = work("../w")
    if restarted:
        stop_daemon(home)
    shell("git worktree remove --force ../w")
    second = work(place, "echo 2 > b")
    assert first.folder != second.folder
    assert listed()[1:] == [("w", True, ["a"]), (place[3:], False, ["b"])]
    assert run_json("pick", "--fork", first.id, "--yes")["changes"][0]["path"] == "a"


@pytest.mark.parametrize("restarted", [False, True])
def test_a_moved_worktree_keeps_its_head(project, root, home, work, restarted):
    turn = work("../w")
    if restarted:
        stop_daemon(home)
    shell("mkdir -p ../far/away; git worktree move ../w ../far/away/v")
    assert listed()[1:] == [("v", False, ["a"])]
    assert run_json("checkpoint", cwd=root / "../far/away/v")["parent"] == turn.id


def test_removing_a_worktree_during_a_turn_deletes_nothing_from_its_timeline(project, root, home):
    shell("git worktree add -q ../w")
    with ScriptedAgent(root.parent / "w", home) as agent, agent.turn("work"):
        agent.write("a", "2\n")
        agent.root = root
        agent.bash("git worktree remove --force ../w")
    assert not any(each.files_deleted or each.gap for each in project.log())
    assert listed()[1:] == [("w", True, ["a"])]


def test_a_copy_of_the_repository_is_another_project(project, root, work):
    work("../w")
    shutil.copytree(root, root.parent / "copy")
    assert run_json("log", cwd=root.parent / "copy") == []


def test_only_a_fork_is_kept_out_of_other_folders_and_not_of_its_own_worktrees(project, root):
    def barred(path):
        there = Project(path)
        there.checkpoint()
        return off_limits(access(there).reader, access(there).folder)

    run("fork", project.checkpoint().checkpoint.id, "--to", fork := root.parent / "fork")
    shell("git worktree add -q ../w; git -C ../fork worktree add -q inner")
    assert barred(root / "../w") == barred(fork / "inner") == barred(root) == []
    assert barred(fork) == [root, root.parent / "w"]
    assert project.load(Project(fork / "inner").current().parent).branch == "fork"


def test_a_nested_worktree_follows_its_renamed_checkout(root, home, work):
    run("checkpoint")
    work(".claude/worktrees/w")
    stop_daemon(home)
    new = root.rename(root.with_name("new"))
    [_, worktree] = run_json("forks", cwd=new)
    assert (worktree["directory"], worktree["deleted"]) == (f"{new}/.claude/worktrees/w", False)


def test_thinning_keeps_what_its_changes_are_measured_from(root, home, work):
    work("../w")
    with ScriptedAgent(root.parent / "w", home) as agent, agent.turn("more"):
        agent.write("b", "2\n")
    run("gc", "--older-than", "0", "--yes")
    assert listed()[1:] == [("w", False, ["a", "b"])]


def test_a_deleted_worktrees_timeline_can_be_given_to_a_plain_folder(root, home, work):
    turn = work("../w")
    shell("git worktree remove --force ../w; mkdir ../plain")
    run("moved", "../w", cwd=root / "../plain")
    stop_daemon(home)
    run("restore", turn.id, "--yes", cwd=root / "../plain")
    assert shell("cat ../plain/a") == "2\n"


def test_a_worktree_begins_a_branch_again_once_its_session_is_deleted(project, root, work):
    first = project.checkpoint().checkpoint
    run("delete", work("../w").session, "--yes")
    again = run_json("checkpoint", cwd=root / "../w")
    assert again["branch"] == "w"
    assert [(each.name, each.parent) for each in project.branches()][1:] == [("w", first.id)]
    assert project.checkpoint().checkpoint.branch == "main"
