"""Killed or out of room at any stage, the folder ends wholly old or wholly new."""

import itertools
import os
from contextlib import suppress
from functools import partial

import pytest

from support.crashing import (
    at_stage,
    die,
    forbid_writing,
    in_child,
    mount_small_disk,
    stop_being_root,
)
from support.folders import Project, kept, shell
from turntree.core import stages
from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.workspace.folder import has_journal

THEN = "mkdir gone ro; echo 1 | tee edit swap gone/f ro/f; chmod 555 ro"
NOW = "echo 2 | tee edit ro/f; rm -r swap gone; mkdir swap; echo 2 | tee swap/f new; chmod 500 ro"


def prepare(folder, disk=None):
    root = (disk or folder) / "project"
    root.mkdir(parents=True)
    project = Project(root, folder / "data", watcher="scan")
    project.shell(THEN)
    then, target = project.picture(), project.snap()
    project.shell(NOW)
    return project, target, then, project.picture()


def restart(project):
    project.open()
    recovery = project.workspace.recover()
    project.workspace.finish()
    assert not has_journal(project.state)
    assert not [name for name in project.store.held() if name.startswith("restoring/")]
    return recovery


def kill_at(stage):
    stages.observer = lambda reached: reached == stage and die()


def crash(project, target, stage):
    assert in_child(lambda: (kill_at(stage), project.restore(target), True)[-1]) is None


def test_killed_at_every_stage_of_a_capture_and_restore(sandbox, disk):
    outcomes = set()
    for number in itertools.count(1):
        project, target, then, now = prepare(sandbox / str(number), disk / str(number))

        def work(project=project, target=target, number=number):
            reached = at_stage(number, die)
            project.restore(target)
            return reached

        reached = in_child(work)
        recovery = restart(project)
        outcomes.add(recovery and recovery.completed)
        assert project.picture() in (then, now)
        if recovery:
            assert project.picture() == (then if recovery.completed else now)
            project.restore(recovery.safety)
            assert project.picture() == now
        project.check_store()
        if reached:
            break
    assert outcomes == {None, False, True}
    assert {"capture.file", "store.commit", "restore.displaced", "restore.cleaning"} < set(reached)


@pytest.mark.caseless
def test_killed_at_every_stage_of_a_restore_that_changes_the_case_of_names(sandbox, disk):
    for number in itertools.count(1):
        (disk / str(number)).mkdir()
        project = Project(disk / str(number), sandbox / str(number))
        project.shell("mkdir -p A/B; echo 1 | tee A/B/F A/G A/B/junk; echo junk > .gitignore")
        then, target = project.picture(), project.snap()
        project.shell("mv A t; mv t a; cd a; mv B t; mv t b; mv b/F t; mv t b/f; echo 2 > b/f")
        now, plan = project.picture(), project.plan(target)

        def work(project=project, plan=plan, number=number):
            reached = at_stage(number, die)
            project.apply(plan)
            return reached

        reached = in_child(work)
        recovery = restart(project)
        assert project.picture() == (then if reached or (recovery and recovery.completed) else now)
        if reached:
            break
    assert reached.count("restore.renaming") == 3


def test_killed_again_and_again_while_recovering(sandbox):
    project, target, then, _ = prepare(sandbox)
    crash(project, target, "restore.displaced")
    for number in itertools.count(1):
        if in_child(lambda number=number: (at_stage(number, die), restart(project))):
            break
    assert (project.picture(), number > 3) == (then, True)


def test_killed_while_going_back(sandbox):
    project, target, _, now = prepare(sandbox)

    def fail_then_die(stage):
        if stage == "restore.verified":
            raise OSError("failed")
        if stage == "restore.undoing":
            die()

    in_child(lambda: (setattr(stages, "observer", fail_then_die), project.restore(target)))
    assert project.picture() != now
    assert not restart(project).completed
    assert project.picture() == now


@pytest.mark.parametrize("meanwhile", ["true", "find . -name '.turntree-*.new' | xargs rm -rf"])
def test_what_is_written_between_crash_and_recovery_is_saved(sandbox, meanwhile):
    project, target, then, _ = prepare(sandbox)
    crash(project, target, "restore.placed")
    project.shell(f"echo 3 | tee edit swap/late; {meanwhile}")
    project.open()
    with pytest.raises(RefusedError, match="interrupted"):
        project.snap()
    project.store.repack()
    recovery = restart(project)
    assert (recovery.token, project.picture()) == ("token", then)
    saved = project.files(recovery.safety)
    assert (saved["edit"], saved["swap/late"], saved["new"]) == (b"3\n", b"3\n", b"2\n")


def fill(disk, full=True):
    if not full:
        (disk / "filler").unlink(missing_ok=True)
        return
    with suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def test_a_full_disk_at_every_stage_of_a_capture_restore_and_repack(sandbox):
    def attempt(number):
        disk = sandbox / str(number)
        disk.mkdir()
        set_full = partial(fill, disk) if mount_small_disk(disk) else forbid_writing
        project, target, then, now = prepare(disk)
        reached, restored = at_stage(number, set_full), False
        with suppress(TurntreeError):
            plan = project.plan(target)
            project.write({"edit": "3\n"} if len(reached) < number else {})
            now = project.picture()
            project.apply(plan)
            restored = True
            project.store.repack()
        stages.observer = None
        set_full(False)
        assert project.picture() == (then if restored else now), reached
        project.workspace.finish()
        project.restore(target)
        assert project.picture() == then
        project.check_store()
        return restored, reached

    outcomes = set()
    for number in itertools.count(1):
        restored, reached = in_child(partial(attempt, number))
        outcomes.add(restored)
        if len(reached) < number:
            break
    assert outcomes == {False, True}
    assert {"restore.amending", "repack.finished"} < set(reached)


@pytest.mark.parametrize("watcher", ["auto", "scan"])
def test_permissions_bind_a_user_who_is_not_root(root, sandbox, watcher):
    def work():
        stop_being_root()
        project = Project(root, sandbox / "data", watcher=watcher)
        shell("mkdir ro shut; echo 1 | tee ro/f shut/f secret other; chmod 555 ro")
        before, snapshot = project.picture(), project.snap()
        shell("echo 2 | tee ro/f shut/f secret other; mkdir -p n/m; touch n/m/f; chmod -R a-w n")
        shell("chmod 0 shut secret; chmod 555 .")
        assert [each.path for each in project.workspace.capture().skipped] == ["secret", "shut"]
        assert kept(project.restore(snapshot)) == ["secret", "shut"]
        assert os.stat(root).st_mode & 0o777 == 0o555
        shell("chmod 755 shut; chmod 644 secret")
        assert project.files() == {
            "ro/f": b"1\n",
            "other": b"1\n",
            "secret": b"2\n",
            "shut/f": b"2\n",
        }
        project.restore(snapshot)
        return project.picture() == before

    assert in_child(work)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize(
    "theirs, listed",
    [
        ("chmod 755 ro; chown 1234 ro", "ro"),
        ("mkdir -p made/in; echo x | tee made/f made/in/g; chown -R 1234 made", "made"),
        ("mkdir -p mine/in; touch mine/in/f; chown -R 1234 mine/in", "mine/in"),
        ("mkdir -m 1777 shared; touch shared/f; chown -R 1234 shared", "shared/f"),
    ],
)
def test_what_another_user_owns_is_kept_and_listed_with_no_litter(sandbox, theirs, listed):
    project, target, then, _ = prepare(sandbox)
    project.shell(theirs)
    top, now = listed.split("/")[0], project.picture()

    def work():
        stop_being_root()
        return kept(project.restore(target))

    assert listed in in_child(work)
    untouched = {path: found for path, found in now.items() if path.split("/")[0] == top}
    assert (project.picture(), has_journal(project.state)) == (then | untouched, False)
