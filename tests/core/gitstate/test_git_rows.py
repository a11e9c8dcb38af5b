"""What the timeline says of git."""

import subprocess

import pytest

from support.recording import kill_daemon, settled_log
from support.repositories import every_byte, git, rows, words
from turntree.core.api import Kind

STORY = [
    ("git status && git gc -q && git add b", []),
    ("git clone -q . ../far && git -C ../far tag afar && git remote add -f far ../far", []),
    ("git commit -qm Third", ['Committed "Third" on main']),
    ("git commit -q --amend -m Better", ['Amended "Better" on main']),
    ("git reset -q --soft HEAD~", ['Reset main to "Second", dropping "Better"']),
    ("git reset -q", ["Unstaged b"]),
    ("git add b", []),
    ("git reset -q --hard", ["Discarded staged changes to b"]),
    ("git stash drop -q", ['Dropped stash "On main: newer"']),
    ("git stash pop -q", ['Popped stash "On main: older"']),
    ("git stash push -qm again", ['Saved stash "On main: again"']),
    ("git switch -q topic", ["Switched to branch topic"]),
    ("git rebase -q main", ['Rebased 1 commit of topic, up to "On topic"']),
    ("git branch -m feature", ["Renamed branch topic to feature"]),
    ("git switch -q --detach main", ['Switched to a detached HEAD at "Second"']),
    ("git commit -q --allow-empty -m Loose", ['Committed "Loose" on a detached HEAD']),
    ("git switch -qc side main", ["Switched to new branch side"]),
    ("git merge -q feature", ['Fast-forwarded side by 1 commit to "On topic"']),
    (
        "git switch -q main && git merge -q --no-ff -m Join side",
        ["Switched to branch main", 'Merged into main: "Join"'],
    ),
    ("git branch -D side && git tag -d v1", ["Deleted branch side", "Deleted tag v1"]),
    ("git tag -f light", ["Moved tag light"]),
    (
        "seq -f 'create refs/heads/n%04g HEAD' 1000 | git update-ref --stdin",
        ["Created 1,000 branches: n0001, n0002, n0003 and 997 more"],
    ),
    ("git pack-refs --all", []),
    ("rm -rf .git && git init -q", ["Replaced .git with a new repository"]),
    ("rm -rf .git", ["Deleted .git, the repository"]),
    ("git init -q", ["Created a git repository"]),
]


def test_each_command_gets_its_row_or_none(repository, project, agent):
    with agent.turn("work"):
        for command, _ in STORY:
            agent.bash(command)
    steps = settled_log(project, Kind.STEP)
    assert [words(each) for each in steps] == [said for _, said in STORY if said]
    assert [each.git_branch for each in steps[7:9]] == ["main", "topic"]
    harmful = [each.git_events[0].words for each in steps if each.git_events[0].destructive]
    assert "Deleted branch side" in harmful and "Unstaged b" not in harmful


def test_what_the_user_did_goes_on_the_next_prompt(repository, project, agent, home):
    with agent.turn("one"):
        git("tag", "-d", "light")
        agent.bash("echo x > new")
    git("branch", "-D", "topic")
    with agent.turn("two"):
        pass
    kill_daemon(home)
    git("tag", "-d", "v1")
    with agent.turn("three"):
        pass
    assert rows(project) == [
        ("prompt", ["Deleted tag light", "Deleted branch topic"]),
        ("prompt", ["Deleted tag v1"]),
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "true",
        "git update-index --split-index",
        "mkdir in out; echo > in/f; echo > out/f; git add .; git commit -qm Wide; "
        "git sparse-checkout set --cone --sparse-index in",
    ],
)
def test_nothing_is_written_under_dot_git(repository, project, layout, request):
    subprocess.run(layout, shell=True, check=True)
    before = every_byte(repository / ".git")
    agent = request.getfixturevalue("agent")
    first = project.checkpoint("first").checkpoint.id
    with agent.turn("work"):
        agent.bash("echo changed > a")
    project.revert(settled_log(project, Kind.STEP)[-1].id)
    project.restore(first)
    project.undo()
    project.restore(first, git=True, dry_run=True)
    assert every_byte(repository / ".git") == before
