"""Odd repositories, and work that someone does while turntree is saving or restoring."""

import errno
import os
import shutil
import subprocess
from functools import partial

import pytest

from support.repositories import FORGET, commit, git, seen, step
from support.traps import Traps
from turntree.core.api import Project, TurntreeError
from turntree.core.gitstate import index, objects
from turntree.core.gitstate.applying import Applier
from turntree.core.gitstate.collecting import Collector
from turntree.core.gitstate.planning import Planner
from turntree.core.gitstate.program import GitError
from turntree.core.gitstate.saving import Saver, state_now
from turntree.core.gitstate.store import StateStore
from turntree.core.model.home import Home

shell = partial(subprocess.run, shell=True, check=True, capture_output=True)


@pytest.fixture
def store(sandbox):
    return StateStore(sandbox / "saved")


def planner(root, store):
    return Planner(root, store, state_now(root, store))


def carry_out(root, store, plan):
    Applier(root, store, os.environ).apply(plan)
    return plan


def restore(root, store, state):
    return carry_out(root, store, planner(root, store).restore(store.load(state.id)))


def collect(root, store):
    Collector(store, list, [root / ".git/objects"], ()).collect(erasing=False)


@pytest.mark.parametrize("copy", ["main 2", "main (conflicted copy)", "main~"])
def test_a_sync_services_copy_of_a_ref_is_no_ref(repository, store, copy):
    before = seen(repository)
    shutil.copy(".git/refs/heads/topic", f".git/refs/heads/{copy}")
    state = state_now(repository, store)
    shutil.rmtree(".git")
    restore(repository, store, state)
    assert seen(repository) == before


def test_a_broken_ref_does_not_stop_the_rest_coming_back(repository, store):
    before = seen(repository)
    (repository / ".git/refs/heads/broken").write_text("7" * 40 + "\n")
    state = state_now(repository, store)
    shutil.rmtree(".git")
    plan = restore(repository, store, state)
    assert plan.left == ["Not brought back, as their commits were not saved: broken."]
    assert seen(repository) == before


def test_refs_come_back_packed_as_a_disk_may_not_tell_their_names_apart(repository, store):
    head = git("rev-parse", "HEAD")
    twins = f"{head} refs/remotes/origin/Fix\n{head} refs/remotes/origin/fix\n"
    (repository / ".git/packed-refs").write_text(twins)
    before, state = seen(repository), state_now(repository, store)
    shutil.rmtree(".git")
    restore(repository, store, state)
    assert seen(repository) == before
    assert not list(repository.glob(".git/refs/remotes/origin/*"))


def test_objects_come_back_when_only_the_packs_were_deleted(repository, store):
    git("gc", "-q")
    commit(repository, "c", "loose\n")
    before, state = seen(repository), state_now(repository, store)
    shell("rm -f .git/objects/pack/*")
    restore(repository, store, state)
    assert seen(repository) == before


def test_a_stash_that_was_stored_again_costs_no_other_stash(repository, store):
    git("stash", "push", "-qm", "newest")
    state, stashes = state_now(repository, store), git("stash", "list", "--format=%H")
    again = git("rev-parse", "stash@{1}")
    shell(f"git stash drop; git stash drop; git stash store -m renamed {again}")
    restore(repository, store, state)
    assert git("stash", "list", "--format=%H") == stashes


@pytest.mark.parametrize("meanwhile", ["git stash", "echo mine > b; git add b; echo > b"])
def test_work_done_after_the_plan_is_not_overwritten(repository, store, meanwhile):
    state = state_now(repository, store)
    shell("git stash clear; git reset")
    plan = planner(repository, store).restore(state)
    shell(meanwhile)
    before = seen(repository)
    with pytest.raises(GitError, match="changed meanwhile"):
        carry_out(repository, store, plan)
    assert seen(repository) == before


def test_a_new_repository_gets_none_of_the_old_ones_format(repository, store):
    shell("git config core.repositoryformatversion 1; git config extensions.objectformat sha1")
    before, state = seen(repository), state_now(repository, store)
    shell("rm -rf .git; git init -b main")
    restore(repository, store, state)
    assert seen(repository) == before


@pytest.fixture
def shallow(repository, sandbox):
    shutil.move(".git", sandbox / "origin")
    shell(f"rm a b; git clone --depth=1 file://{sandbox}/origin .")
    return repository


@pytest.mark.parametrize(
    "harm",
    [
        "rm -rf .git; git init -b main; git commit --allow-empty -m New",
        "git checkout --orphan new; git commit -m New; git branch -D main; "
        f"git remote remove origin; {FORGET}",
    ],
)
def test_a_shallow_history_comes_back_and_an_undo_leaves_it_readable(shallow, store, harm):
    head, state = git("rev-parse", "HEAD"), state_now(shallow, store)
    shell(harm)
    plan = restore(shallow, store, state)
    assert git("rev-list", "main") == head
    git("branch", "since")
    carry_out(shallow, store, planner(shallow, store).take_back(plan.changes, own=True))
    assert git("rev-list", "since") == head


def test_a_whole_clone_is_not_made_shallow(shallow, store):
    state = state_now(shallow, store)
    shell("rm -rf .git a b; git clone ../origin .; git remote remove origin")
    commit(shallow, "c", "later\n")
    restore(shallow, store, state)
    assert git("rev-list", "--count", "main") == "2"


@pytest.mark.parametrize("since", ["git branch -D main", "git branch -f main topic"])
def test_a_revert_does_not_switch_to_a_branch_that_has_gone_or_moved(
    repository, project, agent, since
):
    switch = step(project, agent, "git switch -qc feature; git tag made")
    shell(since)
    before = seen(repository)
    assert "main has" in project.revert(switch, git=True).git.left[0]
    assert before["refs"].pop("refs/tags/made")
    assert seen(repository) == before


def test_reverting_the_loss_of_git_leaves_later_commits(repository, project, agent, sandbox):
    shutil.copytree(".git", sandbox / "backup")
    loss = step(project, agent, "rm -rf .git")
    shutil.move(sandbox / "backup", ".git")
    commit(repository, "c", "later\n")
    before = seen(repository)
    git("branch", "-D", "topic")
    assert "main" in " ".join(project.revert(loss, git=True).git.left)
    assert seen(repository) == before


def test_recovery_leaves_work_done_while_the_daemon_was_dead(repository, sandbox):
    with Traps(Home(sandbox / "trapped"), sandbox) as traps:
        project = Project(repository, home=traps.home.path)
        target = project.checkpoint().checkpoint.id
        shutil.rmtree(".git")
        project.restore(target, git=True)
        with traps.armed("kill", ("git.prepared", 1)), pytest.raises(TurntreeError):
            project.undo()
        commit(repository, "c", "later\n")
        shell("git stash drop; git branch -D topic")
        before = seen(repository)
        traps.start()
        project.checkpoint()
    assert seen(repository) == before


def test_with_a_purged_path_objects_are_safe_once_they_are_read(repository, store):
    before, saver = seen(repository), Saver(repository, store, ["secret"])
    saver.read()
    shutil.rmtree(".git")
    restore(repository, store, saver.save())
    assert seen(repository) == before


def test_a_cleanup_spares_a_state_that_is_read_and_not_yet_saved(repository, store):
    before, saver = seen(repository), Saver(repository, store)
    saver.read()
    shutil.rmtree(".git")
    collect(repository, store)
    restore(repository, store, saver.save())
    assert seen(repository) == before


def test_a_cleanup_keeps_the_objects_of_a_pack_that_git_is_deleting(repository, store):
    git("gc", "-q")
    before, saver = seen(repository), Saver(repository, store)
    saver.read()
    state = saver.save()
    shell("rm -f .git/objects/pack/*.idx")
    collect(repository, store)
    shutil.rmtree(".git")
    restore(repository, store, state)
    assert seen(repository) == before


def test_an_object_that_a_power_cut_emptied_is_taken_again_once_repaired(repository, store):
    before, blob = seen(repository), git("rev-parse", ":b")
    state_now(repository, store)
    file = f".git/objects/{blob[:2]}/{blob[2:]}"
    shell(f"chmod +w {file}; : > {file}; rm {file}; echo staged | git hash-object -w --stdin")
    state = state_now(repository, store)
    shutil.rmtree(".git")
    restore(repository, store, state)
    assert seen(repository) == before


def test_a_copy_that_failed_is_reported_and_made_again(repository, store, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    git("gc", "-q")
    before, saver, link = seen(repository), Saver(repository, store), os.link
    with monkeypatch.context() as patch:
        patch.setattr(os, "link", lambda a, b: fail() if a.endswith(".pack") else link(a, b))
        patch.setattr(objects, "_copy_file", fail)
        patch.setattr(objects, "BACKGROUND_BYTES", 0)
        saver.read()
        saver.save()
        collect(repository, store)
    with pytest.raises(OSError, match="Input/output"):
        saver.read()
    saver.read()
    state = saver.save()
    shutil.rmtree(".git")
    restore(repository, store, state)
    assert seen(repository) == before


def test_an_index_that_could_not_be_read_is_named_and_tried_again(repository, store, monkeypatch):
    def fail(*_):
        raise GitError("git ls-files failed: No space left on device")

    saver = Saver(repository, store)
    with monkeypatch.context() as patch:
        patch.setattr(index, "listing", fail)
        saver.read()
        without = saver.save()
    saver.read(thorough=True)
    assert saver.save().index
    shutil.rmtree(".git")
    assert "index" in planner(repository, store).restore(without).left[0]
