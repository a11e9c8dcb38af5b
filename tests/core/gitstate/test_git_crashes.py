"""The daemon is killed, or the disk fills, at every stage of putting git back."""

import subprocess

import pytest
from core.daemon.test_crashes import scene  # noqa: F401

from support.repositories import FORGET, fill, seen

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("identity")]

HARMS = {
    "refs": "git switch -qfC other topic; git branch -qD main; git tag -d v1; git stash drop -q 1; "
    + FORGET.replace("--all", "HEAD"),
    "all": "rm -rf .git b",
}


def everything(root):
    files = {path.name: path.read_text() for path in root.iterdir() if path.is_file()}
    return files, (root / ".git").exists() and seen(root)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("undoing", [False, True])
def test_git_and_the_files_are_both_restored_or_neither_is(scene, harm, undoing):  # noqa: F811
    root, project = scene.root, scene.project
    fill(root)
    subprocess.run(["git", "branch", "other", "topic"], cwd=root, check=True)
    target, good = project.checkpoint().checkpoint.id, everything(root)
    subprocess.run(HARMS[harm], shell=True, cwd=root, check=True, capture_output=True)
    bad = everything(root)

    def restore():
        project.restore(target, git=True)

    def prepare():
        if everything(root) != start:
            restore() if undoing else project.undo()
        assert everything(root) == start

    start, end, work = (good, bad, project.undo) if undoing else (bad, good, restore)
    outcomes = set()
    for succeeded in scene.trials(prepare, work, {"git.prepared", "git.applied"}):
        outcomes.add(done := everything(root) == end)
        assert done or (everything(root) == start and not succeeded)
    assert outcomes == {True, False}
