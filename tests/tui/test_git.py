"""Putting git back through the previews."""

import pytest

from support.accidents import flowing, git, go_to, make_repository, work
from support.driving import SMALL, driving


@pytest.fixture(autouse=True)
def repository(root):
    make_repository(root)


def state(root):
    return git(root, "branch", "--show-current"), (root / "app.py").read_text()


def test_a_deleted_branch_is_taken_back_alone_and_only_when_asked(root, project, agent):
    tip = git(root, "rev-parse", "topic")
    work(agent, project, "git branch -D topic", "echo two > app.py; git commit -qam Later")
    with driving(project, SMALL) as app:
        go_to(app, "branch -D")
        app.press("x", "y")
        assert app.messages() == ["Nothing is ticked. g takes back what it did in git."]
        assert 'Bring back branch topic at "Try a topic"' in app.text
        app.press("g", "y")
        assert git(root, "rev-parse", "topic") == tip
        assert git(root, "log", "-1", "--format=%s") == "Later"
        assert "git changed" in app.text and "Bring back branch topic" in app.text
        app.press("u")
        assert "Delete branch topic" in app.text
        app.press("y")
        assert git(root, "branch", "--list", "topic") == "" and "Delete branch topic" in app.text


@pytest.mark.parametrize(("key", "branch"), [("g", "main"), ("f", "topic")])
def test_on_another_branch_the_user_has_to_choose(root, project, agent, key, branch):
    work(agent, project, "git checkout -q topic")
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        app.press("r")
        assert "git's HEAD has moved" in app.text.splitlines()[1]
        assert 'from main at "Begin" to topic at "Try a topic"' in flowing(app)
        app.press("y", "F")
        assert [said[:28] for said in app.messages()] == ["git is on branch topic now. "] * 2
        assert state(root) == ("topic", "topical\n")
        app.press(key, "y")
        assert state(root) == (branch, "one\n")
        assert ("git was left as it is" in app.text) == (key == "f")
        app.wait_for(f"git: {branch}")


def test_a_confirmation_typed_ahead_is_no_choice(root, project, agent):
    work(agent, project, "git checkout -q topic")
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        slow = app.main.services.work.files_lock
        app.run(slow.acquire())
        app.run(app.pilot.press("r", "y"))
        slow.release()
        app.wait_for("Choose:")
        assert state(root) == ("topic", "topical\n")


def test_git_is_left_unless_ticked_and_goes_back_only_with_all_files(root, project, agent):
    work(agent, project, "echo two > app.py; echo b > b; git add -A; git commit -qm Later")
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        app.press("r", "j", "space", "g", "y")
        assert "only with all of the files" in app.messages()[0]
        app.press("g", "a", "y")
        assert git(root, "log", "-1", "--format=%s") == "Later" and state(root) == ("main", "one\n")
        assert "git was left as it is" in app.text


def test_what_git_cannot_do_is_named(root, sandbox, project, agent):
    work(agent, project, "git checkout -q topic")
    git(root, "worktree", "add", "-q", str(sandbox / "other"), "main")
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        app.press("r")
        assert "worktree" in flowing(app)


def test_a_deleted_repository_comes_back(root, project, agent):
    work(agent, project, "rm -rf .git")
    with driving(project, SMALL) as app:
        assert "git: main" not in app.text
        app.press("k", "x", "g", "y")
        assert git(root, "log", "-1", "--format=%s", "topic") == "Try a topic"
        app.wait_for("git: main")
