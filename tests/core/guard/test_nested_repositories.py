"""A `.git` inside the project is guarded as one unit."""

import pytest

from support.folders import picture, shell
from support.guarded import configure
from support.guarded_restores import actions
from support.recording import run_json, settled_log

COMMIT = "echo {0} > {0}; git add {0}; git commit -qm {0}"


@pytest.fixture(params=["lib", "data/clone"])
def inner(request, root, project):
    """A repository with an unpushed commit, in a recorded folder or an ignored one."""
    shell(f"echo data > .gitignore; git init -q -b main {request.param}")
    shell(COMMIT.format("first"), root / request.param)
    project.checkpoint()
    return request.param


def subjects(folder):
    shell("git fsck --strict", folder)
    return shell("git log --format=%s main", folder).split()


def work(project, agent, *commands):
    """The losses of a turn."""
    earlier = len(settled_log(project))
    with agent.turn("work"):
        for command in commands:
            agent.bash(command)
    return [loss for each in settled_log(project)[earlier:] for loss in each.losses]


def test_gits_own_work_is_no_loss_and_is_taken_back_only_by_name(project, root, agent, inner):
    start = project.current().id
    steps = COMMIT.format("second"), "touch .git/MERGE_HEAD", "rm .git/MERGE_HEAD", "git gc -q"
    assert work(project, agent, *(f"cd {inner}; {each}" for each in steps)) == []
    after = picture(root / inner / ".git")
    assert project.restore(start, guarded=True).guarded == ()
    assert project.restore(start, inner).guarded == ()
    assert picture(root / inner / ".git") == after
    project.restore(start, f"{inner}/.git")
    assert subjects(root / inner) == ["first"]
    project.undo()
    assert picture(root / inner / ".git") == after


@pytest.mark.parametrize(
    ("victim", "watcher"), [("", "auto"), ("/.git", "scan"), ("/.git/*", "auto")]
)
def test_a_deleted_repository_comes_back_as_it_last_was(
    home, project, root, agent, inner, victim, watcher
):
    configure(home, watcher=watcher)
    start, git = project.current().id, root / inner / ".git"
    work(project, agent, f"cd {inner}; git gc -q", f"cd {inner}; {COMMIT.format('second')}")
    last = picture(git)
    [loss] = work(project, agent, f"rm -rf {inner}{victim}")
    assert f"{inner}/.git/".startswith(loss.path) and not loss.lost
    culprit, after = settled_log(project, "step")[-1].id, picture(root, skip=())
    for back in (lambda: project.revert(culprit), lambda: project.restore(start)):
        back()
        assert picture(git) == last and subjects(root / inner) == ["second", "first"]
        project.undo()
        assert picture(root, skip=()) == after


def test_a_repository_that_another_replaced_comes_back_by_name(project, root, agent, inner):
    start = project.current().id
    again = f"cd {inner}; rm -rf .git; git init -q -b main; {COMMIT.format('other')}"
    assert [each.path for each in work(project, agent, again)] == [f"{inner}/.git/"]
    assert actions(project.restore(start, guarded=True)) == {f"{inner}/.git/": "keep"}
    assert subjects(root / inner) == ["other"]
    project.restore(start, f"{inner}/.git")
    assert subjects(root / inner) == ["first"]
    assert project.restore(start, dry_run=True).guarded == ()


def test_an_undo_leaves_a_repository_with_newer_commits_whole(project, root, agent, inner):
    start = project.current().id
    work(project, agent, f"rm -rf {inner}/.git")
    project.restore(start)
    shell(COMMIT.format("later"), root / inner)
    project.undo()
    assert subjects(root / inner) == ["later", "first"]


def test_a_kept_file_in_a_clone_leaves_its_repository_guarded(home, project, root, agent, inner):
    configure(home, keep=[f"{inner}/first"])
    start = project.checkpoint().checkpoint.id
    work(project, agent, f"rm -rf {inner}")
    assert f"{inner}/first" in [each.path for each in project.restore(start).changes]
    assert subjects(root / inner) == ["first"] and shell("git status -s", root / inner) == ""


@pytest.mark.usefixtures("either_watcher")
@pytest.mark.parametrize("folder", [".hg", "lib/.jj", "data/x/.svn"])
def test_other_version_control_is_unprotected_and_its_loss_gets_a_row(project, agent, folder):
    shell(f"echo data > .gitignore; mkdir -p {folder}; echo commits > {folder}/store")
    start = project.checkpoint().checkpoint.id
    assert [each["path"] for each in run_json("status")["protection"]["unprotected"]] == [
        f"{folder}/"
    ]
    [loss] = work(project, agent, f"rm -r {folder}")
    assert loss.path == f"{folder}/" and "only git" in loss.lost
    assert actions(project.restore(start)) == {f"{folder}/": "lost"}
