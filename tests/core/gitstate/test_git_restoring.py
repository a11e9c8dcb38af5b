"""`restore --git` and `revert --git`."""

import shutil

import pytest

from support.repositories import FORGET, fill, git, rows, seen, step
from turntree.core.api import RefusedError


@pytest.mark.parametrize(
    "harm",
    [
        f"git branch -D topic; git tag -d v1; git stash clear; git reset --hard HEAD~; {FORGET}",
        f"git stash drop 1; git switch -f topic; git branch -D main; {FORGET}",
        "rm -rf .git",
        "rm -rf .git && git init -qb main",
    ],
)
def test_restore_undo_and_redo(repository, project, agent, harm):
    before, target = seen(repository), project.checkpoint("good").checkpoint.id
    step(project, agent, harm)
    after = (repository / ".git").exists() and seen(repository)
    said = rows(project)
    for change in (lambda: project.restore(target, git=True), project.redo):
        assert change().git.included
        assert seen(repository) == before
        assert git("show", ":b") == "staged"
        project.undo()
        assert ((repository / ".git").exists() and seen(repository)) == after
    project.checkpoint("later")
    assert rows(project) == said


def test_a_repository_comes_back_without_a_templates_files(root, identity, project):
    fill(root, "--template=")
    target = project.checkpoint().checkpoint.id
    shutil.rmtree(root / ".git")
    project.restore(target, git=True)
    assert not (root / ".git/info/exclude").exists()
    project.undo()
    assert not (root / ".git").exists()


def test_undo_keeps_a_repository_that_has_been_worked_in(repository, project):
    target = project.checkpoint().checkpoint.id
    shutil.rmtree(repository / ".git")
    project.restore(target, git=True)
    git("branch", "since")
    assert project.undo().git.left == (".git stays, as it has changed since.",)
    assert git("branch", "--list", "since")


@pytest.mark.parametrize(
    "command",
    [
        "git branch -D topic",
        "git stash drop -q 1",
        "git reset -q --hard HEAD~",
        "git commit -qm Third",
        "git stash -q",
        "git switch -qfc new topic",
        "rm -rf .git",
    ],
)
def test_revert_takes_back_that_step_alone(repository, project, agent, command):
    before = seen(repository)
    bad = step(project, agent, command)
    if (repository / ".git").exists():
        step(project, agent, f"git tag later light; {FORGET.replace('--all', 'HEAD')}")
        before["refs"]["refs/tags/later"] = before["refs"]["refs/tags/light"]
    assert project.revert(bad, dry_run=True).git.changes
    project.revert(bad, git=True)
    assert seen(repository) == before
    assert (repository / "b").read_text() == "working\n"
    with pytest.raises(RefusedError, match="nothing to revert"):
        project.revert(bad, git=True)
