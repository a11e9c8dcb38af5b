"""What is left as it is, what is refused, and what a user at a terminal is asked."""

import subprocess

import pytest

from support.recording import run, run_json, settled_log
from support.repositories import commit, every_byte, git, rows, seen, step, words
from support.terminal import Terminal
from turntree.core.api import Kind, Project, RefusedError
from turntree.core.api import git as git_api
from turntree.core.demo.agent import ScriptedAgent


@pytest.fixture
def good(repository, project):
    git("reset", "-q", "--hard")
    return project.checkpoint("good").checkpoint.id


def answer(command, *keys, ending):
    with Terminal(["turntree", *command], (120, 40)) as terminal:
        for number, key in enumerate(keys, 1):
            terminal.wait_until(
                lambda n=number: terminal.text.count("Go ahead?") == n, "a question"
            )
            terminal.send(key + "\n")
        terminal.wait_for(ending)
        return terminal.text


def test_on_another_branch_a_user_must_choose(repository, good):
    git("switch", "-q", "topic")
    shown = answer(["restore", good, "--yes"], "", "y", "c", ending="Nothing was changed")
    assert 'from main at "Second" to topic at "On topic"' in shown.split("\n")[1]
    assert not (repository / "b").exists()
    answer(["restore", good], "f", ending="Done")
    assert git("branch", "--show-current") == "topic" and (repository / "b").exists()
    run("undo", "--yes")
    answer(["restore", good], "g", ending="and git changed")
    assert (git("branch", "--show-current"), git("status", "--porcelain")) == ("main", "")


def test_a_script_or_no_git_is_told_and_not_asked(repository, project, good):
    then = {"head": git("rev-parse", "HEAD"), "branch": "main"}
    git("switch", "-q", "topic")
    assert git_api.position(project).branch == "topic"
    before = every_byte(repository / ".git")
    assert "the files go onto branch topic" in run("restore", good, "--yes").stdout
    assert "Go ahead" not in answer(["restore", good, "--yes", "--no-git"], ending="Add --git")
    done = run_json("restore", good, "--yes")["git"]
    assert (done["then"], done["now"]["branch"]) == (then, "topic")
    assert every_byte(repository / ".git") == before


def test_reverting_what_changed_only_git_says_how(repository, project, agent):
    git("config", "branch.topic.merge", "refs/heads/upstream")
    bad = step(project, agent, "git branch -D topic")
    assert "Add --git" in run("revert", bad, "--yes", status=1).stderr
    assert 'Bring back branch topic at "On topic"' in answer(["revert", bad], "g", ending="Done")
    assert git("config", "branch.topic.merge") == "refs/heads/upstream"
    run("undo", "--yes")
    assert not git("branch", "--list", "topic")


def test_refusals(root, project, identity):
    (root / "a").write_text("a")
    plain = project.checkpoint().checkpoint.id
    assert run_json("restore", plain, "--dry-run")["git"] is None
    assert "not the top of a git" in run("restore", plain, "--git", "-y", status=1).stderr
    git("init", "-q")
    assert "no saved state" in run("restore", plain, "--git", "-y", status=1).stderr
    assert "all of the files" in run("restore", plain, "a", "--git", "-y", status=1).stderr


def test_a_stale_lock_changes_nothing(repository, project, good):
    commit(repository, "a", "later\n")
    (repository / ".git/index.lock").touch()
    before = every_byte(repository)
    assert "index.lock" in run("restore", good, "--git", "--yes", status=1).stderr
    assert every_byte(repository) == before


def test_a_failure_part_way_is_taken_back(repository, project, good):
    git("branch", "-D", "topic")
    git("stash", "clear")
    commit(repository, "a", "later\n")
    hook = repository / ".git/hooks/reference-transaction"
    hook.write_text('#!/bin/sh\n! grep -q "refs/stash" || [ "$1" != prepared ]\n')
    hook.chmod(0o755)
    before = seen(repository)
    assert "aborted by" in run("restore", good, "--git", "--yes", status=1).stderr
    assert seen(repository) == before
    assert "nothing to undo" in run("undo", "--yes", status=1).stderr


def test_nothing_made_since_is_deleted(repository, project, good):
    git("branch", "-m", "topic", "topic/renamed")
    git("tag", "-d", "v1")
    git("switch", "-qc", "new")
    commit(repository, "n", "new\n")
    (repository / "a").write_text("stashed since\n")
    git("stash", "drop", "-q")
    git("stash", "push", "-qm", "since")
    done = project.restore(good, git=True)
    assert done.git.left == ("A newer name is in the way, and left alone: topic.",)
    assert git("branch", "--format=%(refname:short)").split() == ["main", "new", "topic/renamed"]
    stashes = git("stash", "list", "--format=%gs").split("\n")
    assert stashes == ["On new: since", "On main: newer", "On main: older"]
    git("tag", "-f", "v1", "new")
    assert project.undo().git.left == ("Changed since, and left alone: v1.",)
    assert git("rev-parse", "v1") == git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("command", "operation"),
    [
        ("git merge topic", "merge"),
        ("git rebase topic", "rebase"),
        ("git cherry-pick topic", "cherry-pick"),
        ("git bisect start HEAD light", "bisect"),
    ],
)
def test_part_way_through_only_the_safe_part_is_done(repository, project, good, command, operation):
    commit(repository, "t", "clashes\n")
    git("tag", "-d", "v1")
    subprocess.run(command, shell=True, capture_output=True)
    before = seen(repository)
    done = project.restore(good, git=True)
    assert done.git.changes == ('Bring back tag v1 at "On topic"',)
    assert f"A {operation} is in progress" in done.git.left[0]
    after = seen(repository)
    assert after["refs"].pop("refs/tags/v1")
    assert [after[e] for e in ("head", "refs", "index")] == [
        before[e] for e in ("head", "refs", "index")
    ]


def test_a_branch_in_another_worktree_is_left(repository, project, good, sandbox):
    git("switch", "-q", "--detach")
    git("worktree", "add", "-q", str(other := sandbox / "other"), "main")
    commit(other, "o", "other\n")
    git("branch", "-D", "topic")
    before = seen(other)
    done = project.restore(good, git=True)
    assert done.git.changes == ('Bring back branch topic at "On topic"',)
    assert all("another worktree" in each for each in done.git.left) and len(done.git.left) == 2
    assert (git("rev-parse", "main"), seen(other)["status"]) == (
        before["refs"]["refs/heads/main"],
        "",
    )


def test_a_revert_leaves_a_branch_that_has_moved_since(repository, project, agent, good):
    bad = step(project, agent, "git tag -d v1; git commit -q --allow-empty -m Bad")
    commit(repository, "a", "later\n")
    done = project.revert(bad, git=True)
    assert done.git.left == ("Changed since, and left alone: main.",)
    assert git("log", "-1", "--format=%s") == "Write a" and git("tag", "--list", "v1")


def test_a_turn_is_taken_back_with_what_it_staged_and_without_the_users_part(
    repository, project, agent, good
):
    before = seen(repository)
    with agent.turn("work"):
        agent.write("n", "new\n")
        agent.bash("git add n")
        git("tag", "mine", "light")
        agent.bash("git commit -qm New")
    project.revert(settled_log(project, Kind.TURN)[-1].id, git=True)
    before["refs"]["refs/tags/mine"] = before["refs"]["refs/tags/light"]
    assert seen(repository) == before
    with pytest.raises(RefusedError, match="whole step"):
        project.revert(settled_log(project, Kind.TURN)[-1].id, ["n"], git=True)


def test_one_worktrees_work_is_no_row_of_anothers(repository, project, agent, home, sandbox):
    git("worktree", "add", "-q", str(other := sandbox / "other"), "topic")
    with ScriptedAgent(other, home) as second, agent.turn("here"), second.turn("there"):

        def meanwhile():
            second.bash("git commit -q --allow-empty -m Theirs; git tag -d light")
            second.bash("echo x > t; git stash -q")
            return git("tag", "mine")

        agent.use("Bash", {"command": "git tag mine"}, meanwhile)
        second.bash("true")
    by_session = {}
    for each in settled_log(Project(repository)):
        by_session.setdefault(each.folder, []).extend(words(each))
    here, there = sorted(by_session.values(), key=len)
    assert here == ["Created tag mine"]
    assert there[:2] == ['Committed "Theirs" on topic', "Deleted tag light"] and len(there) == 3


def test_a_watched_command_gets_its_events(repository, project):
    run("watch", "--", "git", "branch", "-D", "topic")
    assert rows(project) == [("turn", ["Deleted branch topic"])]
    run("revert", settled_log(project)[-1].id, "--git", "--yes")
    assert git("branch", "--list", "topic")
