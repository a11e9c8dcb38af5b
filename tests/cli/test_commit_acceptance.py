"""Committing counts as accepting only if the user did it."""

import subprocess

import psutil
import pytest

from support.committing import pending, repository, shell, subjects  # noqa: F401
from support.recording import kill_daemon
from support.repositories import FORGET, git
from support.waiting import wait_for
from turntree.core.api import Project, review
from turntree.core.protocol.client import daemon_pid, stop_daemon


@pytest.mark.usefixtures("repository")
def test_the_users_commits_and_amends_accept_what_they_hold(project, agent, home):
    with agent.turn("Work"):
        agent.edit("f", "line 2\n", "two\n")
        agent.bash("git add f")
        agent.edit("f", "line 20\n", "twenty\n")
        agent.bash("echo a > a; echo b > b; echo c > c")
    shell("git commit -qm Part")
    assert pending(project) == ["a", "b", "c", "twenty"]

    shell("git add a; git commit -q --amend --no-edit")
    with agent.turn("Think"):
        agent.bash("true")
    assert pending(project) == ["b", "c", "twenty"]

    assert project.settle()
    stop_daemon(home)
    shell("git commit -q --allow-empty -m Nothing")
    assert pending(project, look=False) == ["b", "c", "twenty"] and daemon_pid(home) is None
    shell("git add b; git commit -qm B; git reflog delete 'HEAD@{4}'")
    assert pending(project, look=False) == ["c", "twenty"]

    stop_daemon(home)
    shell("git add c; git commit -qm C")
    with agent.turn("A prompt starts the next daemon"):
        pass
    assert pending(project) == ["twenty"]
    shell(FORGET)
    assert pending(Project()) == ["twenty"]

    with agent.turn("Rename"):
        agent.bash("mv g h; echo six >> h")
    shell("git add -A; git commit -qm Rest")
    assert review.read(project).files == ()


@pytest.mark.usefixtures("repository")
def test_an_agents_commits_accept_nothing(project, agent, home):
    def commit_and_read():
        shell("git commit -qam 'In a call'")
        assert "one" in pending(project)
        return ""

    with agent.turn("Work"):
        agent.edit("f", "line 1\n", "one\n")
        agent.use("Bash", {"command": "make release"}, commit_and_read)
        agent.bash("echo a > a; git add a; git commit -qm Gone; git reset -q HEAD~")
        agent.bash("turntree commit --yes -m 'By the agent'")
    assert subjects() == ["By the agent", "In a call", "Start"]
    assert pending(project) == ["a", "one"]

    with agent.turn("More"):
        agent.edit("f", "line 9\n", "nine\n")
    shell("git commit -qam Mine")
    assert pending(project) == ["a", "one"]
    shell("git rebase -q --force-rebase HEAD~3; git switch -qc side HEAD~3; git merge -q main")
    assert pending(project) == ["a", "one"]

    def commit_unseen():
        kill_daemon(home)
        shell("git add b; git commit -qm Unseen")
        assert "b" in pending(project)
        return ""

    with agent.turn("The daemon dies"):
        agent.write("b", "b\n")
        agent.use("Bash", {"command": "make release"}, commit_unseen)
    assert "b" in pending(project)


def started(command):
    """A child of the agent, which runs the command when its input is closed."""
    return subprocess.Popen(["sh", "-c", f"read go; {command}"], stdin=subprocess.PIPE)


@pytest.mark.usefixtures("repository")
def test_the_commits_of_an_agents_hooks_accept_nothing(project, agent):
    with agent.turn("A hook commits after each tool"):
        agent.write("a", "a\n")
        shell("git add -A; git commit -qm Auto")
        agent.write("b", "b\n")
        shell("git add -A; git commit -qm Auto")
    with agent.turn("The user commits at once"):
        agent.write("mine", "mine\n")
    shell("git add -A; git commit -qm Mine")
    assert pending(project) == ["a", "b"]

    for name, command in (("c", "git add -A; git commit -qm Auto"), ("d", "turntree commit -y")):
        with agent.turn("A Stop hook outlasts ours"):
            agent.write(name, f"{name}\n")
            slow = started(command)
        slow.communicate()
        assert slow.returncode == 0 and name in pending(project)
    assert git("status", "--porcelain") == ""

    with agent.turn("A hook commits as the agent exits"):
        agent.write("e", "e\n")
    slow = started("git add -A; git commit -qm Auto")
    agent.hook("SessionEnd", reason="other")
    slow.communicate()
    assert pending(project) == ["a", "b", "c", "d", "e"]


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells what a process's children did")
@pytest.mark.usefixtures("repository")
def test_a_background_task_casts_doubt_only_once_it_has_run_something(project, agent):
    agent.begin("Serve")
    with started("git commit -qam Auto; read stop") as server:
        agent.bash("echo a > a; echo b >> g")
        agent.finish(background_tasks=[{"type": "shell"}])
        shell("git add a; git commit -qm Mine")
        assert pending(project) == ["b"]
        server.stdin.write(b"\n")
        server.stdin.flush()
        wait_for(lambda: subjects()[0] == "Auto", "the task's commit")
        assert pending(project) == ["b"]
